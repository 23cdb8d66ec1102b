"""A live sandbox: the real product beside a simulated shop and a simulated Stripe."""
