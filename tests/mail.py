"""Generated mail. The same arguments always give the same bytes."""

import random

COMMON = (
    "the a of and to in is you that it for on are with as be this have from or at your we can "
    "will not all by if our more about new one time now today here please week just get out"
)
TOPICS = {
    "spam": (
        "winner prize claim casino bonus pills cheap loan urgent lottery million wire dollars "
        "guaranteed free offer click unsubscribe viagra jackpot crypto profit miracle discount "
        "inheritance beneficiary exclusive limited act risk refund credit approved luxury replica"
    ),
    "ham": (
        "meeting agenda minutes budget draft review lunch project deadline report patch build "
        "release schedule thanks attached notes office call tomorrow question team invoice plan "
        "contract slides holiday server ticket design feedback travel interview quarter forecast"
    ),
    "newsletter": (
        "garden compost tulips pruning seedlings greenhouse mulch roses harvest soil bulbs frost "
        "hedges trowel orchard beans watering perennials shade weeds lawn cuttings pots blossom"
    ),
}


def make_mail(topic, number=0, *, to="someone@example.org", subject=None, words=90):
    """Message `number` on a topic, with CRLF line ends. A newsletter keeps one sender."""
    chance = random.Random(f"{topic} {number}")
    vocabulary = TOPICS[topic].split() + COMMON.split()
    text = chance.choices(vocabulary, k=words)
    subject = subject or " ".join(chance.sample(TOPICS[topic].split(), 4))
    if topic == "newsletter":
        sender, domain = "weekly", "garden.example"
        text = ["The Garden Weekly, for people who grow things.", *text, "Leave The Garden Weekly."]
    else:
        sender = f"{chance.choice(TOPICS[topic].split())}{chance.randrange(20)}"
        domain = f"offers{chance.randrange(9)}.example" if topic == "spam" else "work.example"
    lines = [
        f"Received: from mail.{domain} by mx.example.org with ESMTP id {chance.getrandbits(40):X}",
        f"From: {sender} <{sender}@{domain}>",
        f"To: {to}",
        f"Subject: {subject}",
        f"Date: Mon, 4 Jan 2027 {number // 60 % 24:02}:{number % 60:02}:00 +0000",
        f"Message-ID: <{number}.{chance.getrandbits(40):x}@{domain}>",
        "",
        *(" ".join(text[start : start + 10]) for start in range(0, len(text), 10)),
        "",
    ]
    return "\r\n".join(lines).encode()


def write_folder(folder, topic, count, first=0):
    """Write messages into a folder, one a file."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(first, first + count):
        (folder / f"{topic}-{number:06}.eml").write_bytes(make_mail(topic, number))
    return folder
