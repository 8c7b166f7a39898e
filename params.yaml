version: 1  # raise it to score again when only code or data changed
seed: 0  # for training and resampling; it never moves a row between parts
lambda: 0.01  # penalty strength

data:
  source: data/california_housing.parquet  # CSV, TSV, .gz, Parquet or xlsx; a path or a URL
  sha256: null  # refuse a source with another checksum
  target: MedHouseVal  # the column to predict
  task: regression  # regression or classification
  unit: 100,000 USD  # shown beside errors and predictions
  positive: null  # the class that precision and recall refer to; null is the rarer of two
  drop: []  # columns that are not features
  keep: []  # columns that are features although they look like ids
  categorical: []  # columns that are categories although they hold numbers
  missing: [NA, N/A, n/a, NaN, nan, "NULL", "null", "#N/A", "?"]  # an empty cell always is
  exact_text: false  # true tells "male" from "Male" and from "male."
  encoding: utf-8  # of a text file, such as cp1252 or utf-16
  separator: null  # one character, or tab; null finds , ; | or tab
  decimal: null  # "." or ","; null finds it
  header: null  # its row number, 0 for none, or a list of names for a file without one
  sheet: null  # of a workbook; null takes the one with the target
  date_format: null  # such as "%d/%m/%Y"; null finds it

split:
  method: stable  # stable, stratified, random, group, time or column
  test: 0.2  # share of all rows
  validation: 0.2  # share of the rest; with 0, evaluate uses k-fold
  seed: 0  # another seed is another test set, and does not reset the looks
  key: [MedInc, HouseAge, AveRooms, AveBedrms, Population, AveOccup, Latitude, Longitude]  # what identifies a row
  spread_copies: false  # true lets rows with one key go to different parts
  column: null  # the group, time or part column

features:
  scaler: standard  # standard, minmax, robust or none
  degree: 1  # of the polynomial basis, from 0; linear and custom models
  max_categories: 100  # per column; rarer values become "other"

model:
  kind: linear  # linear, mlp, boosting or custom
  penalty: l2  # linear: l2 or l1
  solver: auto  # linear: auto (exact) or gradient
  widths: [128, 128]  # mlp: the hidden layers
  dropout: 0.15  # mlp: share of units dropped in training
  batch_norm: false  # mlp: normalise each hidden layer
  bins: 128  # mlp: most pieces in a number's embedding; 0 for none
  ensemble: 1  # mlp: how many nets are averaged
  leaves: null  # boosting: per tree; null goes by the number of rows
  path: custom.forest:build  # custom: a class or function that gives an estimator or a torch module
  settings: {}  # custom: its arguments
  code: custom  # custom: the file or folder of your code; an edit there reruns training

train:  # for gradient training and boosting; null is the model's own choice
  epochs: null  # at most; for boosting, rounds of trees
  batch_size: null  # rows per step
  learning_rate: null  # the size of a step
  patience: null  # stop after so many epochs without a better validation loss

evaluate:
  method: holdout  # holdout, kfold, loo or bootstrap
  folds: 10  # for kfold
  resamples: 200  # for bootstrap
  metric: null  # the headline; null is rmse or accuracy

test:
  max_looks: null  # refuse to open the test set more often than this
  remote: null  # a git remote, such as origin, that the team shares its ledger on

run:
  jobs: null  # how many processes fit folds or candidates, or share a large table; null is one per core
  device: cpu  # cpu or cuda, for gradient training
  scheduler: null  # the address of a Dask scheduler, for folds and sweeps
