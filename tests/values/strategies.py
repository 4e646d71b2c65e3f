from hypothesis import settings
from hypothesis import strategies as st

from store.values.model import UNKNOWN, SetValue, mark

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)

names = st.sampled_from(["a", "b", "c.d", '"', ""])
known_scalars = (
    st.none()
    | st.booleans()
    | st.integers(-2, 2)
    | st.integers()
    | st.decimals(allow_nan=False, allow_infinity=False)
    | st.sampled_from(["", "1", "true", "null", "?"])
    | st.text(max_size=5)
)


def _collections(inner):
    return st.lists(inner, max_size=3) | st.lists(inner, max_size=3).map(SetValue) | st.dictionaries(names, inner)


known_values = st.recursive(known_scalars, _collections, max_leaves=8)
values = st.recursive(known_scalars | st.just(UNKNOWN), lambda it: _collections(it) | it.map(mark), max_leaves=8)
