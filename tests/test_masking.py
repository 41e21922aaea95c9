import pytest

from ferryman.errors import Reject, describe
from ferryman.masking import masked


@pytest.mark.parametrize(
    "text",
    [
        "Client error '401' for url 'https://api.example/v1?id=7&token=%s'",
        "GET /prices?api_key=%s&page=2",
        "https://maps.example/geocode?key=%s",
        "https://files.example/a?X-Amz-Signature=%s",
        "https://login.example/?next=https://api.example/?access_token=%s",
        "https://login.example/?next=x%%3Ftoken%%3D%s",
        "postgresql://shop:%s@db.example/shop",
        "amqp://shop:a@%s@mq.example",
        "amqp://shop:a %s@mq.example/",
        "https://ghp_00000000000000%s@git.example/shop",
        "host=db password=%s user=shop",
        "Client(password='two words %s')",
        '{"client_secret": "a\\"%s"}',
        '"{\\"token\\": \\"%s\\"}"',
        "{'Authorization': 'Basic %s'}",
        "[(b'x-api-key', b'%s')]",
        "Authorization: Basic %s\nAccept: */*",
        "X-Api-Key: %s",
        "refused Bearer %s",
        "bad token: %s",
        "<Password>%s</Password>",
        "Key (token)=(%s) already exists",
        "https://hooks.slack.com/services/T0/B0/%s",
        "-----BEGIN PRIVATE KEY-----\n" + "A" * 64 + "\n%s\n-----END PRIVATE KEY-----",
    ],
)
def test_a_secret_is_masked_wherever_its_surroundings_give_it_away(text):
    assert "hunter2" not in (once := describe(ValueError(text % "hunter2"))) and "***" in once
    assert masked(f"({once})") == f"({once})"


@pytest.mark.parametrize(
    "text",
    [
        'password authentication failed for user "shop"',
        "invalid token: it has expired",
        "Key (code)=(C10) is not present",
        "https://api.example:8443/v1?page=2 did not answer, so write to ops@shop.example",
        "the columns are ['token', 'name']",
        "key=1042 passed=3",
    ],
)
def test_what_is_no_secret_stays(text):
    assert masked(text) == text


def test_an_errors_first_line_is_its_cause():
    assert describe(Reject("\n  no warehouse\nDetail")) == "no warehouse\nDetail"
    assert describe(ValueError("\nno warehouse")) == "ValueError: no warehouse"
