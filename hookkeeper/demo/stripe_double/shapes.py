"""New objects in the shapes that Stripe gives them, cut down to the fields in common use."""

from typing import Any

PREFIXES = {
    "charge": "ch",
    "payment_intent": "pi",
    "invoice": "in",
    "subscription": "sub",
    "customer": "cus",
    "refund": "re",
    "dispute": "dp",
    "checkout.session": "cs",
}
EVENT_FAMILIES = {"subscription": "customer.subscription", "dispute": "charge.dispute"}
FIRST_EVENTS = {"charge": "succeeded", "checkout.session": "completed"}


def shape(type: str, id: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Amounts that follow from `amount` or `total` are filled in unless they are given."""
    amount = fields.get("amount", fields.get("total", 2000))
    status = fields.get("status")
    base: dict[str, Any] = {"currency": "usd", "metadata": {}}
    match type:
        case "charge":
            paid = status in (None, "succeeded")
            base |= {
                "status": "succeeded",
                "amount": amount,
                "amount_captured": amount if paid else 0,
                "amount_refunded": 0,
                "billing_details": {"address": None, "email": None, "name": None, "phone": None},
                "captured": paid,
                "customer": None,
                "description": None,
                "disputed": False,
                "failure_code": None,
                "paid": paid,
                "payment_intent": None,
                "receipt_url": f"https://pay.example.com/receipts/{id}",
                "refunded": False,
            }
        case "payment_intent":
            base |= {
                "status": "requires_payment_method",
                "amount": amount,
                "amount_received": amount if status == "succeeded" else 0,
                "capture_method": "automatic",
                "customer": None,
                "latest_charge": None,
            }
        case "invoice":
            settled = amount if status == "paid" else 0
            base |= {
                "status": "draft",
                "total": amount,
                "amount_due": amount,
                "amount_paid": settled,
                "amount_remaining": amount - settled,
                "customer": None,
                "customer_email": None,
                "number": None,
                "parent": None,
            }
        case "subscription":
            item = {"id": f"si_{id}", "object": "subscription_item", "quantity": 1}
            item |= {"price": {"id": "price_basic", "object": "price"}}
            base |= {
                "status": "active",
                "cancel_at": None,
                "cancel_at_period_end": False,
                "customer": None,
                "items": {"object": "list", "data": [item], "has_more": False},
                "trial_end": None,
            }
        case "customer":
            base |= {"balance": 0, "email": f"{id.lower()}@example.com", "name": None}
        case "refund":
            base |= {"status": "succeeded", "amount": amount, "charge": None}
        case "dispute":
            base |= {"status": "needs_response", "amount": amount, "charge": None}
            base |= {"reason": "general"}
        case "checkout.session":
            base |= {
                "status": "complete",
                "amount_total": amount,
                "customer": None,
                "mode": "payment",
                "payment_intent": None,
                "payment_status": "paid",
            }
    return {"id": id, "object": type, **base, **fields}
