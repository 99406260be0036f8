"""The private names of transformers that a checkpoint's code relies on. A stored checkpoint cannot be mended."""

import ast
import inspect
import re

import pytest
from helpers import ROOT
from transformers import (
    Pipeline,
    PreTrainedModel,
    configuration_utils,
    modeling_utils,
    pipelines,
    processing_utils,
)
from transformers.utils import PushToHubMixin, hub, output_capturing

from hf_w2fgn import W2FGNPipeline, W2NERModel

# Each with a module of transformers, and how that uses it.
FOR_SUBCLASSES = {
    "_auto_class": (modeling_utils, "._auto_class is not None"),
    "_init_weights": (modeling_utils, "self._init_weights(module)"),
    "_supports_sdpa": (modeling_utils, "self._supports_sdpa"),
    "_sanitize_parameters": (pipelines.base, "self._sanitize_parameters(**kwargs)"),
    "_forward": (pipelines.base, "def _forward(self"),
    **{
        f"_load_{part}": (pipelines, f"_load_{part}")
        for part in ("processor", "tokenizer", "image_processor", "feature_extractor")
    },
}
INTERNAL = {
    "_name_or_path": (configuration_utils, "self._name_or_path"),  # we keep it out of config.json
    "_upload_modified_files": (modeling_utils, "self._upload_modified_files("),  # there, we fill a blank card
    "_output_capturing_hooks_installed": (output_capturing, '"_output_capturing_hooks_installed", False'),
    "output_capturing_hook": (output_capturing, "def output_capturing_hook("),  # a pickle must go without both
}


def private_names_in(source):
    nodes = list(ast.walk(ast.parse(source)))
    names = (getattr(node, field, None) for node in nodes for field in ("attr", "arg", "id", "name", "value"))
    return {name for name in names if isinstance(name, str) and re.fullmatch(r"_[a-z]\w+|output_capturing\w+", name)}


def test_a_checkpoint_relies_on_no_other():
    files = (ROOT / "hf_w2fgn/core").glob("*.py")
    ours = {name for path in files for name in private_names_in(path.read_text(encoding="utf-8"))}
    modules = (configuration_utils, modeling_utils, processing_utils, pipelines, pipelines.base, hub, output_capturing)
    theirs = set(re.findall(r"\w+", " ".join(map(inspect.getsource, modules))))
    assert (ours & theirs) - {"_load_video_processor"} == FOR_SUBCLASSES.keys() | INTERNAL.keys()  # not in each 5.x


@pytest.mark.parametrize("name", FOR_SUBCLASSES | INTERNAL)
def test_transformers_still_uses_it(name):
    module, use = (FOR_SUBCLASSES | INTERNAL)[name]
    assert use in inspect.getsource(module)


def test_our_upload_goes_before_one_with_the_same_parameters():
    for ours, theirs in ((W2NERModel, PreTrainedModel), (W2FGNPipeline, Pipeline)):
        assert theirs._upload_modified_files is PushToHubMixin._upload_modified_files is not ours._upload_modified_files
        named = [list(inspect.signature(kind._upload_modified_files).parameters)[:3] for kind in (ours, theirs)]
        assert named == [["self", "working_dir", "repo_id"]] * 2
