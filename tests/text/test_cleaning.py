import pytest

from taskfit.text.cleaning import Preprocessing, cleaned

SAID = "My card was charged twice."


@pytest.mark.parametrize(
    "message",
    [
        f"<html><head><style>p {{ color: red }}</style></head><body><p>{SAID}</p></body></html>",
        "<div>My <b>card</b> was&nbsp;charged twice.<!-- id 7 --></div><script>a < b</script>",
        f'<p>{SAID}</p><div class="gmail_quote"><div>On Monday:</div><div>Any news?</div></div>',
        f"{SAID}<br><blockquote>Old <blockquote>older</blockquote> text</blockquote>",
        f"{SAID}\n\nBest regards,\nA. Customer\nHead of Sales | Example Ltd\n+44 20 7946 0000",
        f"{SAID}\r\n-- \r\nA. Customer",
        f"{SAID}\nThanks!\n\nSent from my phone",
        f"{SAID}\nThis email and any attachments are confidential.",
        f"{SAID}\n\nOn Mon, 3 March, Support <help@example.com> wrote:\n> Is it mended?",
        f"{SAID}\nOn Mon, 3 March, Support\n<help@example.com> wrote:\nIs it mended?",
        f"On Mon, 3 March, Support wrote:\n> What happened?\n\n{SAID}",
        f"{SAID}\n-----Original Message-----\nIs it mended?",
        f"{SAID}\n________________\nFrom: Support\nSent: Monday\nIs it mended?",
    ],
)
def test_only_the_writers_words_are_kept(message):
    assert cleaned(message) == SAID


@pytest.mark.parametrize(
    "message",
    [
        "How do I centre a <div> when x < 3 and y > 4?",
        "Convert List<String> to an array",
        "Thanks",
        "Hello,\nThanks,\nbut the app still crashes when I open it.",
        "It broke.\nThanks\nAnn\nP.S. Can I have a refund?",
        "From: Leeds\nTo: York",
        "> only a quote",
        "On Monday I wrote to you about my parcel.",
        "",
    ],
)
def test_what_only_looks_like_noise_is_kept(message):
    assert cleaned(message) == message


def test_a_message_that_is_all_quote_keeps_its_words():
    assert cleaned(f"<blockquote><p>{SAID}</p></blockquote>") == SAID


@pytest.mark.parametrize(
    ("message", "parsed", "in_older_tasks"),
    [
        ('<p title="a>b">Hi</p>', "Hi", 'b">Hi'),
        ("<section><button>Pay</button></section>", "Pay", None),
        ("<p>Hi</p><![if !mso]><![x y]>Tom &amp; Co &", "Hi\nTom & Co &", "Hi\nTom & Co &"),
    ],
)
def test_html_is_parsed_but_older_tasks_read_it_as_before(message, parsed, in_older_tasks):
    assert Preprocessing(clean=True, parses_html=True).apply(message) == parsed
    assert Preprocessing(clean=True).apply(message) == (in_older_tasks or message)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Great👍🏽👍🏽", "Great thumbs up sign"),
        ("❤️ it", "heavy black heart  it"),
        (" 5 € and 北京 © ", " 5 € and 北京 © "),
    ],
)
def test_emoji_are_named_only_on_request(text, named):
    assert Preprocessing(names_emoji=True).apply(text) == named
    assert Preprocessing().apply(text) == text


HEADERS = "From: Ann\nDate: Monday\nSubject: Card"


@pytest.mark.parametrize(
    "message",
    [
        f"FYI\n\n---------- Forwarded message ---------\n{HEADERS}\n\n{SAID}",
        f"FYI\nSent from my phone\n\nBegin forwarded message:\n> From: Ann\n> To: Bo\n>\n> {SAID}",
        f"Subject: FW: Card\n\nFYI\n\n{HEADERS}\n\n{SAID}\n\n{HEADERS}\n\nIs it mended?",
        f'<p>FYI</p><div class="gmail_quote">-- Forwarded message --<br>{SAID}</div>',
        f"Hello,\nThanks!\nIt happened again.\n{SAID}",
        "Terms\nDisclaimer\n" + "The seller shall deliver the goods on time.\n" * 40 + SAID,
        "See the list.\nRegards\nAnn\n" + "1 box of nails\n" * 20 + SAID,
    ],
)
def test_forwarded_messages_and_the_rest_of_a_document_are_kept(message):
    assert cleaned(message).endswith(SAID)
    assert SAID not in Preprocessing(clean=True, parses_html=True).apply(message)


def test_a_forward_in_the_quoted_history_is_history():
    history = f"{HEADERS}\n\nFYI\n-- Forwarded message --\nIs it mended?"
    assert cleaned(f"{SAID}\n\n{history}") == SAID


@pytest.mark.parametrize("noise", ["\n-- \nAnn", "\nThanks\nAnn", f"\n{HEADERS}\nOld", "\n> Old"])
def test_older_tasks_still_drop_what_they_did(noise):
    assert Preprocessing(clean=True, parses_html=True).apply(SAID + noise) == SAID
