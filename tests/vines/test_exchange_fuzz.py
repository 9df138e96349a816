import json

import numpy as np
from hypothesis import given, settings

import copulax as cx
from tests.fuzzing import mutated

PAIRS = [("student", (0.5, 4.0)), ("clayton", 2.0, 90), ("tawn", (0.5, 0.9, 3.0))] * 2
VINE = cx.Vine.from_pairs(cx.Structure.dvine([2, 0, 3, 1]), [cx.pair(*own) for own in PAIRS])


@settings(max_examples=500)
@given(mutated(json.loads(VINE.to_vinecopulib())))
def test_any_json_gives_a_sound_vine_or_a_short_error(record):
    try:
        vine = cx.Vine.from_vinecopulib(json.dumps(record))
    except cx.InputError as error:
        assert len(str(error)) < 700
    else:
        assert np.isfinite(vine.params).all()
        assert sorted(np.asarray(vine.structure.order)) == list(range(vine.dimension))
