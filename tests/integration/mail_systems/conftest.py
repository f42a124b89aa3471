"""Sites are slow to build, so the tests of a module share one: its `built_site`."""

import pytest

pytest.register_assert_rewrite("tests.integration.mail_systems.mail_site")


@pytest.fixture
def site(built_site):
    built_site.forget_everybody()
    return built_site
