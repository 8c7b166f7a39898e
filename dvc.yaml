# DVC's time grows with every line here, so a stage does not list again what an input stands for.
# The tables, the scaler and the fingerprint hold digests of the code and params that made them.
stages:
  fetch:
    cmd: python -m stages.fetch
    deps:
      - ${data.source}
      - stages/fetch.py
      - testonce/base
      - testonce/table
    params:
      - data.source
      - data.sha256
      - data.target
      - data.task
      - data.drop
      - data.categorical
      - data.missing
      - data.exact_text
      - data.encoding
      - data.separator
      - data.decimal
      - data.header
      - data.sheet
      - data.date_format
    outs:
      - data/table.rows

  split:
    cmd: python -m stages.split
    deps:
      - data/table.rows
      - stages/split.py
      - testonce/split
    params:
      - split
    outs:
      - data/train.rows
      - data/validation.rows
      - data/test.rows
      - data/probe.rows
      - metrics/split.json:
          cache: false

  fit_scaler:
    cmd: python -m stages.fit_scaler
    deps:
      - data/train.rows
      - stages/fit_scaler.py
      - testonce/features
    params:
      - data.keep
      - features.scaler
      - features.max_categories
    outs:
      - models/scaler.json
      - models/audit.json

  train:
    cmd: python -m stages.train
    deps:
      - data/train.rows
      - data/validation.rows
      - data/probe.rows
      - models/scaler.json
      - stages/train.py
      - ${model.code}
      - testonce/models
      - testonce/scoring
      - testonce/guard/fingerprint.py
      - testonce/guard/reuse.py
    params:
      - seed
      - lambda
      - data.positive
      - features.degree
      - model
      - train
      - run.device
    outs:
      - models/model.safetensors
      - models/training.json
      - plots/train
    metrics:
      - metrics/train.json:
          cache: false
      - metrics/fingerprint.json:
          cache: false

  evaluate:
    cmd: python -m stages.evaluate
    deps:
      - data/train.rows
      - data/validation.rows
      - metrics/fingerprint.json
      - models/model.safetensors
      - models/training.json
      - stages/evaluate.py
      - testonce/selection
      - testonce/guard/seal.py
    params:
      - seed
      - data.positive
      - evaluate
      - run.device
    outs:
      - data/predictions.arrow
      - data/ticket
      - models/evaluation.json
      - plots/validation
    metrics:
      - metrics/validation.json:
          cache: false

  test_once:
    cmd: python -m stages.test_once
    deps:
      - params.yaml  # all of it, so that a misspelt key cannot go unnoticed
      - data/test.rows
      - data/probe.rows
      - data/ticket
      - metrics/fingerprint.json
      - models/model.safetensors
      - stages/test_once.py
      - testonce/guard
    metrics:
      - metrics/test.json:
          cache: false
          persist: true  # a refusal leaves the recorded score in place

plots:
  - plots/train/epochs.json:
      title: Loss per epoch
      x: epoch
      y: [train, validation]
      y_label: loss
  - plots/train/batches.json:
      title: Training loss, averaged over 50 batches
      x: batch
      y: loss
  - plots/train/coefficients.json:
      title: Coefficients
      template: bar_horizontal_sorted
      x: coefficient
      y: feature
  - plots/validation/residuals.json:
      title: Residuals
      template: scatter
      x: predicted
      y: residual
  - plots/validation/confusion.json:
      title: Confusion matrix
      template: plots/confusion.vl.json  # DVC's own counts lines, and ours hold counts
      x: predicted
      y: "true"
