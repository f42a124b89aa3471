"""The console in a real headless Chromium, on a real daemon."""

import json
import smtplib
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from filterd.message.digest import digest
from tests.daemon import Daemon
from tests.mail import make_mail
from tests.traffic import Traffic

MARKUP = "<img/src=x>"
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser(chromium_path):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path)


@pytest.fixture(scope="module")
def traffic():
    with Traffic() as traffic:
        yield traffic


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, traffic):
    with Daemon(tmp_path_factory.mktemp("console"), traffic.settings) as daemon:
        daemon.teach_site(200)
        yield daemon


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error or a breach of the security policy."""
    faults = []
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
        yield page
    assert faults == []


def sign_in(page, daemon, place=""):
    page.goto(f"{daemon.http_url}/#/{place}")
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.insert_text(daemon.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("navigation")).to_be_visible()


def path_of(address):
    return f"users/{quote(address, safe='')}"


def report(daemon, address, label, message):
    assert daemon.http("POST", f"/v1/{path_of(address)}/feedback?label={label}", message)[0] == 200


def account(daemon, address):
    return json.loads(daemon.http("GET", f"/v1/{path_of(address)}")[1])


def button(page, name):
    return page.get_by_role("button", name=name)


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(20):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"Tab never reaches {target}")


def test_token_is_needed_and_is_kept_out_of_cookies_and_urls(page, daemon):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(f"{daemon.http_url}/#/users")
    page.get_by_label("Token").fill("wrong")
    button(page, "Sign in").click()
    expect(page.get_by_role("status")).to_have_text("That token is not right.")

    sign_in(page, daemon, "users")
    page.reload()
    expect(page.get_by_role("heading", name="Users")).to_be_visible()
    assert page.context.cookies() == []
    assert all(url.startswith(daemon.http_url) and daemon.token not in url for url in urls)

    button(page, "Sign out").click()
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()


def test_another_origin_cannot_teach_through_a_signed_in_tab(page, daemon):
    sign_in(page, daemon)
    elsewhere = page.context.new_page()
    elsewhere.goto(f"http://localhost:{daemon.http_port}/healthz")
    url = f"{daemon.http_url}/v1/users/target@example.org/feedback?label=spam"
    with elsewhere.expect_response(url) as answer:
        options = {"method": "POST", "body": "x", "mode": "no-cors", "credentials": "include"}
        elsewhere.evaluate("call => fetch(...call).catch(() => {})", [url, options])
    assert answer.value.status == 401


def test_overview_follows_the_mail(page, daemon, traffic):
    sign_in(page, daemon)
    report(daemon, "reporter@example.org", "ham", make_mail("ham"))
    with traffic.flowing():
        expect(page.locator(".banner")).to_contain_text("Mail is flowing")
    total = int(daemon.metric("filterd_messages_total"))
    expect(page.locator(".tile", has_text="Messages").locator("strong")).to_have_text(f"{total:,}")

    mail, reported = page.locator(".chart").all()
    ham, spam = (mail.locator(f".bar.{kind}").first.bounding_box() for kind in ("ham", "spam"))
    low, high = (line.bounding_box() for line in mail.locator(".threshold").all())
    assert ham["x"] < low["x"] < high["x"] < spam["x"] + spam["width"]
    expect(reported.locator(".bar.ham").first).to_be_attached()


def test_empty_site_then_no_store_then_no_daemon(page, tmp_path, redis_server):
    with Daemon(tmp_path / "filterd", f'[store]\nurl = "{redis_server.url}"') as daemon:
        sign_in(page, daemon)
        for text in "The site model knows little", "No mail scored yet", "No listeners":
            expect(page.get_by_text(text)).to_be_visible()
        page.get_by_role("link", name="Users").click()
        expect(page.get_by_text("No users yet")).to_be_visible()

        redis_server.kill()
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("the store cannot be used")
        page.get_by_role("link", name="Overview").click()
        expect(page.locator(".banner")).to_contain_text("The store is down")
    expect(page.locator(".banner")).to_contain_text("No contact with filterd")


def test_overview_says_when_the_next_hop_is_dead(page, tmp_path):
    traffic = Traffic()  # never entered, so its next hop does not listen
    with Daemon(tmp_path, traffic.settings) as daemon:
        with pytest.raises(smtplib.SMTPException):
            traffic.send(make_mail("ham"))
        sign_in(page, daemon)
        expect(page.locator(".banner")).to_contain_text("Mail is being deferred")


def test_a_user_is_found_and_looked_after_by_keyboard(page, daemon):
    carol = "carol@example.org"
    report(daemon, carol, "ham", make_mail("ham", 1))
    report(daemon, carol, "spam", make_mail("newsletter", 1))
    sign_in(page, daemon, "users")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("Caro\n")
    expect(page.get_by_role("heading", name=carol)).to_be_visible()

    tab_to(page, button(page, "Undo the spam lesson"))
    page.keyboard.press("Enter")
    expect(button(page, "Undo")).to_have_count(1)
    assert account(daemon, carol)["spams"] == 0

    tab_to(page, page.get_by_label("Spam above"))
    page.keyboard.type("0.99\n")
    expect(button(page, "Use the site's")).to_be_visible()
    assert account(daemon, carol)["thresholds"] == {"ham": 0.5, "spam": 0.99}

    tab_to(page, button(page, "Export"))
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert len(json.loads(download.value.path().read_text())["lessons"]) == 1

    tab_to(page, button(page, "Erase…"))
    page.keyboard.press("Enter")
    expect(button(page, "Cancel")).to_be_focused()
    tab_to(page, button(page, "Erase for good"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Users")).to_be_visible()
    assert account(daemon, carol)["error"]["code"] == "not-found"


def test_a_double_click_undoes_one_lesson(page, daemon):
    for number in range(3):
        report(daemon, "dave@example.org", "ham", make_mail("ham", number))
    sign_in(page, daemon, path_of("dave@example.org"))
    button(page, "Undo").first.click()
    expect(button(page, "Undo")).to_have_count(2)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    button(page, "Save").click()
    expect(button(page, "Use the site's")).to_be_visible()
    assert account(daemon, "dave@example.org")["hams"] == 2


def test_a_pasted_message_is_explained_and_taught(page, daemon):
    sign_in(page, daemon, "message")
    page.get_by_label("Recipient").fill("erin@example.org")
    page.get_by_label("Message").fill("\n" + make_mail("spam", 5, subject="Hello").decode())
    button(page, "Check").click()
    expect(page.locator(".verdict .badge")).to_have_text("spam")
    expect(page.locator(".subject")).to_have_text("Hello")
    expect(page.locator(".pull.spam").first).to_be_visible()

    button(page, "Teach as ham").click()
    expect(page.locator(".verdict")).to_contain_text("by their own model")
    assert account(daemon, "erin@example.org")["hams"] == 1


def test_a_dropped_file_is_taught_byte_for_byte(page, daemon):
    message = make_mail("ham", 7) + b"caf\xe9 \0\r\n"
    sign_in(page, daemon, f"message/{quote('frank@example.org')}")
    dropped = page.evaluate_handle(
        """bytes => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], "saved.eml"));
            return transfer;
        }""",
        list(message),
    )
    page.get_by_label("Message").dispatch_event("drop", {"dataTransfer": dropped})
    button(page, "Teach as ham").click()
    expect(page.get_by_role("status")).to_have_text("Learned.")
    lessons = json.loads(daemon.http("GET", "/v1/users/frank@example.org/lessons")[1])["lessons"]
    assert [lesson["digest"] for lesson in lessons] == [digest(message).hex()]


def test_markup_in_an_address_a_subject_and_the_evidence_stays_text(page, daemon):
    address = f"a{MARKUP}&amp;@example.org"
    message = f"Subject: {MARKUP} &amp;\n\n{MARKUP} <b>bold</b>\n"
    report(daemon, address, "spam", message.encode())
    sign_in(page, daemon, "users")
    elements = page.locator("main :is(img, b)")

    expect(page.get_by_role("link", name=address)).to_be_visible()
    assert elements.count() == 0
    page.get_by_role("link", name=address).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(address)
    assert elements.count() == 0

    page.get_by_role("link", name="Try a message").click()
    page.get_by_label("Message").fill(message)
    button(page, "Check").click()
    expect(page.locator(".subject")).to_have_text(f"{MARKUP} &amp;")
    expect(page.locator("td code", has_text=MARKUP).first).to_be_visible()
    assert elements.count() == 0


def test_the_browser_refuses_to_make_markup_from_a_string(browser, daemon):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(daemon.http_url)
        attempt = "() => { try { document.body.innerHTML = '<b>' } catch (e) { return e.name } }"
        assert page.evaluate(attempt) == "TypeError"


def test_every_page_fits_a_phone(page, daemon):
    address = f"{'long' * 30}@example.org"
    report(daemon, address, "spam", make_mail("spam", 9))
    page.set_viewport_size({"width": 320, "height": 640})
    sign_in(page, daemon)

    def fits(selector):
        expect(page.locator(selector).first).to_be_visible()
        return page.evaluate("document.documentElement.scrollWidth") <= 320

    assert fits(".chart")
    page.get_by_role("link", name="Users").click()
    assert fits(".people")
    page.get_by_role("link", name=address).click()
    assert fits("td .badge")
    page.get_by_role("link", name="Try a message").click()
    page.get_by_label("Message").fill(make_mail("spam", subject="x" * 200).decode())
    button(page, "Check").click()
    assert fits(".pull")


@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
def test_colours_follow_the_system(page, daemon, scheme, is_dark):
    page.emulate_media(color_scheme=scheme)
    page.goto(daemon.http_url)
    red = "name => Number(getComputedStyle(document.documentElement)[name].match(/\\d+/)[0])"
    assert (page.evaluate(red, "backgroundColor") < page.evaluate(red, "color")) == is_dark
