stages:
  fetch:
    cmd: python steps.py fetch
    deps: [steps.py, "${source}"]
    params: [source, engine]
    outs: [table.arrow]
  split:
    cmd: python steps.py split
    deps: [steps.py, table.arrow]
    outs: [train.arrow, validation.arrow, test.arrow]
  fit_scaler:
    cmd: python steps.py fit_scaler
    deps: [steps.py, train.arrow]
    params: [target]
    outs: [scaler.joblib]
  train:
    cmd: python steps.py train
    deps: [steps.py, train.arrow, validation.arrow, scaler.joblib]
    params: [seed, lambda, kind, task]
    outs: [model.joblib]
    metrics:
      - train.json: {cache: false}
  evaluate:
    cmd: python steps.py evaluate
    deps: [steps.py, train.arrow, validation.arrow, model.joblib]
    params: [method]
    metrics:
      - validation.json: {cache: false}
  test:
    cmd: python steps.py test
    deps: [steps.py, test.arrow, model.joblib]
    metrics:
      - test.json: {cache: false}
