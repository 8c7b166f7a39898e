"""DVC reruns train for a new lambda, which a custom estimator ignores. Its fit can be spared."""

from pathlib import Path

from testonce.base import files, lockfile, paths
from testonce.base.params import Params, read_yaml
from testonce.guard import fingerprint
from testonce.models.custom import is_handed_lambda


def restore_outputs(params: Params) -> bool:
    """Those of the last run, from DVC's cache, if a new fit would give the same model."""
    if params.model.kind != "custom" or is_handed_lambda():
        return False
    last = lockfile.locked_stages(Path()).get("train", {})
    edited = lockfile.edited_params(last, read_yaml(paths.PARAMS, paths.PARAMS))
    if not (edited and edited <= {"lambda", "train"}):
        return False
    try:
        outputs = lockfile.cached_outputs(Path(), last["outs"])
    except FileNotFoundError:
        return False
    same_inputs = (lockfile.matches(Path(), each) for each in last["deps"])
    if not (fingerprint.decoded(outputs[paths.FINGERPRINT]).ignores_lambda and all(same_inputs)):
        return False
    for path, content in outputs.items():
        files.write_bytes(path, content)
    return True
