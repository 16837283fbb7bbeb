"""Made-up support traffic: one kind of input is 90% of it, and nine others share the rest.

Each message is a phrasing with its slots filled, often between a greeting and a sign-off that all
kinds share, and sometimes with a slip of the finger.
"""

import random
import re

DOMINANT = "order status"

KINDS = {
    DOMINANT: [
        "Where is my {parcel}?",
        "Where's the {item} I {ordered} {when}?",
        "I {ordered} a {item} {when} and it {not_here}",
        "My {parcel} {number} {not_here}",
        "Can you {check} the status of {parcel} {number}?",
        "When will my {item} {arrive}?",
        "Any {news} on my {parcel}? I {ordered} it {when}",
        "The tracking for my {item} has not {moved} since {day}",
        "Could you send me the tracking {link} for {parcel} {number}?",
        "Has my {item} {shipped} yet?",
        "{courier} says my {parcel} is in {city}, when will it {arrive}?",
        "Will the {item} {arrive} before {day}?",
        "Still waiting for my {parcel}, it was due on {day}",
        "What's the {eta} for {parcel} {number}?",
        "How long does {courier} take to deliver to {city}? My {item} {not_here}",
        "My {parcel} seems stuck in {city}, can you {check}?",
        "Why is my {item} delayed? {parcel} {number}",
        "status of {number}?",
        "I need the {item} by {day}, has it {shipped}?",
        "Nobody has given me any {news} about the {item} I {ordered}",
    ],
    "refund": [
        "I want a refund for the {item}",
        "How do I return the {item} and get my money back?",
        "Please refund {parcel} {number}, I changed my mind",
        "Can I still return this {item}? I'd like a refund",
        "I sent the {item} back {when} and have had no refund",
        "What is your return policy, do I get all my money back?",
    ],
    "password": [
        "I forgot my password",
        "How do I reset my password?",
        "I can't log in to my account",
        "The password reset email never came",
        "My account is locked after too many log in attempts",
        "It says wrong password every time I log in",
    ],
    "double charge": [
        "You charged my card twice",
        "I was charged twice for the {item}",
        "There are two payments on my card statement for {parcel} {number}",
        "Why was my card charged {amount} again on {day}?",
        "My bank shows a duplicate payment of {amount} on my card",
    ],
    "damage": [
        "The {item} came broken",
        "My {item} is damaged and the box was crushed",
        "I opened the box and the {item} is cracked, can I get a replacement?",
        "Please send a replacement, the {item} is broken",
        "Damaged {item}, scratched all over. I need a replacement",
    ],
    "discount": [
        "My discount code {code} doesn't work",
        "Do you have a coupon or discount for students?",
        "The promo code is rejected at checkout",
        "Can I use two coupon codes at checkout?",
        "Is there a promo code for the {item}?",
    ],
    "subscription": [
        "Cancel my subscription",
        "How do I cancel my monthly membership?",
        "I want to stop my subscription before it renews on {day}",
        "Please end my membership, I don't want it to renew",
        "Can I pause my monthly subscription?",
    ],
    "wholesale": [
        "We need a quote for {count} units for our company",
        "Do you offer wholesale prices for bulk buyers?",
        "Our company wants to buy the {item} in bulk, can we get a quote?",
        "What is the wholesale price for {count} units?",
        "I run a shop in {city} and want wholesale terms",
    ],
    "invoice, in Chinese": [
        "请问怎么开发票？",
        "我需要开一张增值税发票，订单号{number}",
        "发票抬头写错了，可以重新开吗？",
        "你好，电子发票在哪里下载？",
        "公司报销需要发票，麻烦发到我的邮箱",
    ],
    "address, in Vietnamese": [
        "Tôi muốn đổi địa chỉ giao hàng",
        "Mình ghi nhầm địa chỉ, sửa giúp mình được không?",
        "Đơn {number} có thể giao đến địa chỉ khác không?",
        "Shop ơi, mình vừa chuyển nhà, đổi địa chỉ nhận hàng nhé",
        "toi muon doi dia chi giao hang",
    ],
}

_SLOTS = {
    "parcel": "order|order|package|parcel|delivery|shipment",
    "item": "lamp|kettle|blue jacket|office chair|phone case|backpack|coffee grinder|desk|rug|"
    "yoga mat|toaster|monitor|winter coat|bookshelf|blender|tent|keyboard|watch|frying pan|mirror",
    "ordered": "ordered|bought|purchased|paid for",
    "when": "last week|yesterday|two weeks ago|on Monday|a month ago|three days ago",
    "not_here": "hasn't arrived|still isn't here|never showed up|is late|has not been delivered",
    "check": "check|look up|confirm|chase",
    "arrive": "arrive|get here|be delivered|reach me|turn up",
    "news": "news|update|word|information",
    "moved": "moved|updated|changed",
    "link": "link|number|details",
    "shipped": "shipped|been sent|been dispatched|left the warehouse",
    "eta": "ETA|delivery date|estimated arrival",
    "courier": "DHL|UPS|FedEx|the courier|the post office",
    "city": "Leeds|Austin|Toronto|Berlin|Sydney|Dublin|Chicago|Lyon|Osaka|Denver|Madrid|Oslo",
    "day": "Monday|Tuesday|Wednesday|Thursday|Friday|the weekend|Christmas",
    "code": "SAVE10|WELCOME|SPRING25|VIP",
}
_OPENINGS = (
    "Hi,|Hello,|Hey|Good morning,|Hi there!|Dear team,|Quick question:|Sorry to bother you, but|"
    "This is the second time I'm writing.|I'm a long-time customer.|URGENT:"
)
_CLOSINGS = (
    "Thanks|Thank you!|Please help|Cheers|Kind regards|Let me know soon|This is really annoying|"
    "Sent from my phone|I'd appreciate a quick reply|It's a birthday gift for my mother"
)


def make_traffic(count, seed):
    """Pairs of a kind and a message."""
    attempt = random.Random(seed)
    rare = [kind for kind in KINDS if kind != DOMINANT]
    kinds = [rare[n % len(rare)] for n in range(count // 10)] + [DOMINANT] * (count - count // 10)
    attempt.shuffle(kinds)
    return [(kind, _message(kind, attempt)) for kind in kinds]


def _message(kind, attempt):
    text = re.sub(r"{(\w+)}", lambda slot: _fill(slot[1], attempt), attempt.choice(KINDS[kind]))
    if ", in " in kind:
        return text
    if attempt.random() < 0.5:
        text = f"{attempt.choice(_OPENINGS.split('|'))} {text}"
    if attempt.random() < 0.5:
        text = f"{text} {attempt.choice(_CLOSINGS.split('|'))}"
    if attempt.random() < 0.15:
        slip = attempt.randrange(len(text))
        text = text[:slip] + text[slip + 1 :]
    return text.lower() if attempt.random() < 0.2 else text


def _fill(slot, attempt):
    match slot:
        case "number":
            return f"#{attempt.randrange(10_000, 999_999)}"
        case "amount":
            return f"${attempt.randrange(10, 400)}"
        case "count":
            return str(attempt.randrange(1, 40) * 25)
    return attempt.choice(_SLOTS[slot].split("|"))
