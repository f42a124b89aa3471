"""Only the public paths themselves go without the token."""

import pytest


@pytest.mark.parametrize(
    "path",
    ["/v1/users/metrics", "/v1/users/", "/metrics/", "/healthz/more", "/v1/site?from=/healthz"],
)
async def test_a_path_that_only_resembles_a_public_one_needs_the_token(api, path):
    assert (await api("GET", path, headers={"Authorization": ""})).status == 401
