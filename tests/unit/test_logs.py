import json

from hypothesis import given
from hypothesis import strategies as st

from filterd.logs import log, start_logging


@given(st.text(st.characters() | st.sampled_from('\r\n\x1b\x85\u2028\udcff "=')), st.booleans())
def test_anyones_text_stays_in_one_field_of_one_line(capsys, text, as_json):
    start_logging(as_json, "info")
    log("message", sender=text)
    [line] = capsys.readouterr().err.splitlines()
    assert line.isprintable()
    if as_json:
        assert json.loads(line).keys() == {"time", "level", "event", "sender"}
    else:
        value = line.partition(" sender=")[2]
        assert " " not in value or isinstance(json.loads(value), str)
