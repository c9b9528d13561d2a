import pytest

from tests.delivery.native.support import Plugged


@pytest.fixture
def claude(mail_with):
    plugged = Plugged(mail_with)
    yield plugged
    plugged.end_bridge()
