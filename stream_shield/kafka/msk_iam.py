"""Logs in to Amazon MSK with IAM: an OAUTHBEARER token, signed with the process's AWS credentials."""

from functools import cache
from typing import Any

from stream_shield.errors import InputError, ShieldError


@cache
def iam_login(region: str) -> dict[str, Any]:
    """The client properties. librdkafka calls back for a new token before the last one expires."""
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    except ImportError:
        raise InputError(
            "msk_iam_region needs the extra `msk`: run `pip install '.[msk]'` in the project's folder"
        ) from None

    def sign(_: str | None) -> tuple[str, float]:
        try:
            token, expires_at_ms = MSKAuthTokenProvider.generate_auth_token(region)
        except Exception as error:
            # Only the error's type is shown: its text may quote what a credential provider answered.
            raise ShieldError(
                f"no IAM token could be signed for MSK ({type(error).__name__}): check this process's AWS credentials"
            ) from None
        return token, expires_at_ms / 1000

    # Without credentials, a client would wait ten seconds and then report only that it has no token.
    sign(None)
    return {"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER", "oauth_cb": sign}
