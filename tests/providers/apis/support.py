from hookkeeper.providers import provider_class
from hookkeeper.providers.apis import ApiOptions, connect
from hookkeeper.providers.apis.client import Patience


def api_for(name, double, *, environment="live", sender=None, **options):
    """Connect to a double. Waits are noted in `api.waits` instead of being slept."""
    kind = provider_class(name)
    provider = kind(["whsec_c2VjcmV0"], kind.options_type(**sender or {}), environment)
    api = connect(name, provider, double.api_key, double.url, ApiOptions(**options))
    api.waits = []
    api.client.patience = Patience(4, 4, 300, api.waits.append)
    return api


def items(pages):
    return [item for page in pages for item in page.items]
