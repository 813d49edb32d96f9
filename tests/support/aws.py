"""Rules for the proxy that give the answers which AWS documents, and which the test servers do not give."""

import os
import re
from urllib.parse import parse_qs

from tests.support.proxy import Refusal

KEYS = os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
DENIED = Refusal(403, "AccessDenied")


def signer(request):
    """The key and the region that a request was signed with. Both are None if it is anonymous."""
    found = re.search(r"Credential=([^/]+)/\d+/([^/]+)/", request.headers.get("Authorization", ""))
    return found.groups() if found else (None, None)


def key_of(request):
    return request.path.partition("?")[0][1:].partition("/")[2]


def listed_prefix(request):
    """None unless it is a listing."""
    query = parse_qs(request.path.partition("?")[2], keep_blank_values=True)
    return query.get("prefix", [""])[0] if "list-type" in query else None


def deleted_keys(request):
    return re.findall("<Key>(.*?)</Key>", request.body.decode()) if "?delete" in request.path else []


def recording(requests, rule=lambda request: None):
    return lambda request: requests.append(request) or rule(request)


def in_region(region, as_amazon=True):
    """Amazon redirects with a header. Other servers name their region in the body of an error."""
    if as_amazon:
        refusal = Refusal(301, "PermanentRedirect", (("x-amz-bucket-region", region),))
    else:
        refusal = Refusal(400, "AuthorizationHeaderMalformed", details=f"<Region>{region}</Region>")
    return lambda request: None if signer(request)[1] == region else refusal


def limited_to(folder, holds):
    """A policy for FOLDER/*, whose s3:ListBucket has a condition on s3:prefix.

    Without leave to list the whole bucket, a key that is missing is forbidden too. `holds` says which exist.
    """
    prefix = folder.split("/", 3)[3] + "/"

    def rule(request):
        listed = listed_prefix(request)
        named = [listed] if listed is not None else deleted_keys(request) or [key_of(request)]
        if not all(name.startswith(prefix) for name in named):
            return DENIED
        return DENIED if listed is None and not request.writes and not holds(key_of(request)) else None

    return rule
