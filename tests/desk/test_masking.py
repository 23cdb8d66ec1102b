import csv
import io
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookkeeper.masking import MASK, Masker, mask_field, mask_text, personal_values
from hookkeeper.money import format_money
from hookkeeper.processing.causes import shape_of
from hookkeeper.spreadsheet import csv_lines


def mask_payload(value, extra=()):
    return Masker(extra).data(value)


def at(path, value):
    for key in reversed(path.split(".")):
        value = [value] if key == "0" else {key: value}
    return value


@pytest.mark.parametrize(
    "path",
    [
        "billing_details.name",
        "shipping.address.state",
        "receipt_email",
        "customer.first_name",
        "shopperEmail",
        "commits.0.author.name",
        "payer.name.given_name",
        "customer_phone",
        "card.last4",
        "card.exp_year",
        "card.number",
        "bank_account.account_holder_name",
        "bank_account.routing_number",
        "sepa_debit.iban",
        "client_secret",
        "default_address.company",
        "browser_ip",
        "individual.dob.year",
        "next_action.client_secret",
        "cardHolderName",
        "hosted_invoice_url",
        "data.attributes.name",
        "host.name",
        "bank_name",
        "x-forwarded-for",
        "x-api-key",
        "contacts.0.wa_id",
        "statuses.0.recipient_id",
        "statuses.0.recipient_participant_id",
        "WaId",
        "cashapp.cashtag",
    ],
)
def test_personal_fields_are_masked(path):
    assert mask_payload(at(path, 1234)) == at(path, MASK)
    assert mask_field(path, "Sampleton") == MASK


@pytest.mark.parametrize(
    "path",
    ["repository.full_name", "plan.nickname", "product.name", "number", "card.brand", "event_name"],
)
def test_the_names_of_things_stay_readable(path):
    assert mask_payload(at(path, "Pro")) == at(path, "Pro")


def test_a_name_is_masked_wherever_else_the_payload_repeats_it():
    payload = {"name": "Sampleton Testwick", "note": ["For TESTWICK"], "a@example.com": {"x": 1}}

    assert mask_payload(payload) == {"name": MASK, "note": [f"For {MASK}"], f"{MASK} (3)": {"x": 1}}


def test_the_sender_of_a_whatsapp_message_is_masked():
    number = "15555550112"

    assert number not in str(mask_payload({"contacts": [{"wa_id": number}], "from": number}))


@pytest.mark.parametrize("party", ["from", "to"])
def test_a_whatsapp_number_is_masked_with_no_contact_beside_it_as_in_a_record(party):
    message = {"id": "wamid.HBgL", party: "15555550112"}

    assert mask_payload(message) == message | {party: MASK}
    assert "0112" not in str(mask_payload({"messages": [{"context": message}]}))
    assert mask_payload({"id": "1", party: "draft"})[party] == "draft"


def test_a_name_that_is_also_a_word_does_not_blank_that_word():
    known = personal_values({"name": "Will Customer"})

    assert (
        mask_text("It will fail: no customer Will.", known) == f"It will fail: no customer {MASK}."
    )
    assert mask_text("No will customer.", known) == f"No {MASK}."


def test_more_paths_can_be_configured():
    payload = {"data": {"items": [{"serial": 1, "size": 2}]}}

    masked = {"data": {"items": [{"serial": MASK, "size": 2}]}}
    assert (
        mask_payload(payload, ["items.serial"]) == mask_payload(payload, ["data.*.ser*"]) == masked
    )


@pytest.mark.parametrize(
    ("text", "private"),
    [
        ("No user <o'neil+shop@mail.example.com>.", "neil"),
        ("GET /find?email=ab%40example.com", "example"),
        ("Card 4242 4242 4242 4242 declined", "4242"),
        ("Pay DE89 3704 0044 0532 0130 00", "3704"),
        ("Call +44 20 7946 0958", "7946"),
        ("Call (555) 555-0112", "0112"),
        ("whatsapp:+15555550112", "0112"),
        ("012789:1111:03/2030", "1111"),
        ("Bad pi_3Ab_secret_Zy9", "Zy9"),
        ("postgresql://shop:hunter2@db/shop", "hunter2"),
        ("https://example.com/cb?token=abc123&x=1", "abc123"),
        ("{'name': 'Sampleton', 'id': 1}", "Sampleton"),
        ('{"address": {"city": "Exampleville"}}', "Exampleville"),
        ("Key (last_name)=(Testwick) already exists", "Testwick"),
        ("[parameters: ('Sampleton', 3)]", "Sampleton"),
    ],
)
def test_free_text_is_masked(text, private):
    assert private not in mask_text(text)


def test_ids_times_and_amounts_in_free_text_stay_readable():
    text = "KeyError: 'name' for ch_3Ab at 2027-01-02 10:00:00+01:00 (1798887801000), 49.00 EUR"

    assert mask_text(text) == text


def test_messages_that_differ_only_in_particulars_have_one_shape():
    shapes = {
        shape_of("No plan for in_1Ab (order #12) of a@example.com, 'Blue Box'.\nMore", []),
        shape_of("No plan for in_xyz (order 7-B) of Testwick, 'Red'.", ["Testwick"]),
    }

    assert shapes == {"No plan for … (order …) of …."}
    assert shape_of("'customer'") != shape_of("'plan'")


@given(st.text('=+-@ \t\r\n;,"a1', max_size=8))
def test_no_cell_can_run_as_a_formula(text):
    written = "".join(csv_lines(["a", "b"], [[1, text]]))

    for delimiter in ",;\t":
        for row in csv.reader(io.StringIO(written, newline=""), delimiter=delimiter):
            assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)


def test_negative_amounts_stay_numbers_in_a_spreadsheet():
    assert "".join(csv_lines(["amount"], [[Decimal("-4.50")]])).endswith("\n-4.50\r\n")


@pytest.mark.parametrize(
    ("amount", "currency", "shown"),
    [
        (4900, "eur", "€49.00"),
        (4900, "JPY", "¥4,900"),
        (-4900, "KWD", "-KWD\u00a04.900"),
        (10**30 + 1, "USD", "$10,000,000,000,000,000,000,000,000,000.01"),
    ],
)
def test_money_has_its_currencys_decimals(amount, currency, shown):
    assert format_money(amount, currency) == shown


@pytest.mark.parametrize(
    "path", ["phonenumber", "emailaddress", "phone2", "mobile_number", "accountNo", "cardnumber"]
)
def test_personal_fields_are_masked_however_their_names_are_spelt(path):
    assert mask_payload(at(path, 1234)) == at(path, MASK)


def test_a_forms_answer_is_masked_if_its_question_is_personal():
    fields = [
        {"name": "Phone", "value": "0612"},
        {"key": "fullname", "text": {"value": "Sampleton"}},
        {"key": "size", "value": "XL"},
    ]

    assert mask_payload(fields) == [
        {"name": MASK, "value": MASK},
        {"key": "fullname", "text": {"value": MASK}},
        {"key": "size", "value": "XL"},
    ]
    assert mask_payload(fields, ["value"])[2]["value"] == MASK


@pytest.mark.parametrize(
    ("payload", "quoted"),
    [
        ({"name": "Zoë Exämple"}, r"Zo\u00eb Ex\u00e4mple"),
        ({"name": "Zoë"}, r"Zo\xc3\xab"),
        ({"name": "示例"}, "示例"),
        ({"line1": "12 Example Street"}, "12%20Example%20Street"),
        ({"line1": "12 Example Street"}, "12+Example+Street"),
        ({"phone": 5555550112}, "5555550112"),
        ([{"name": "Sam"}, *({"name": f"Customer{n}"} for n in range(600))], "Sam"),
    ],
)
def test_an_events_values_are_masked_however_an_error_quotes_them(payload, quoted):
    assert mask_text(f"No {quoted} here", personal_values(payload)) == f"No {MASK} here"


@pytest.mark.parametrize("envelope", ["", "data.object.", "data.previous_attributes."])
def test_a_path_copied_from_an_event_also_masks_its_record_and_its_old_value(envelope):
    path, extra = f"{envelope}metadata.passport", ["data.object.metadata.passport"]

    assert mask_payload(at(path, "P-7788"), extra) == at(path, MASK)
    assert mask_field(path, "P-7788", extra) == MASK
