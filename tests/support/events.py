from hookkeeper.testing import stripe_event


def paid(number, invoice=None, amount=100, currency="eur", **fields):
    """The event `evt_NUMBER`, about the invoice with the same number unless another is given."""
    data = {"id": f"in_{invoice or number}", "status": "paid"}
    data |= {"amount_paid": amount, "currency": currency}
    return stripe_event("invoice.paid", data, id=f"evt_{number}", **fields)


def outcomes(sandbox, event_id):
    return [attempt.outcome for attempt in sandbox.event(event_id).attempts]
