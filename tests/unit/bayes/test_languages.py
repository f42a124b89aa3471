"""The filter learns from mail in one charset, and knows new sentences in another."""

import base64
import random

import pytest

from filterd.bayes.counts import HAM, SPAM, Counts
from filterd.bayes.weighted import Weighted
from filterd.message.features import extract
from filterd.verdict import Label

# For each language: its charsets as mail labels them, what joins words, spam's words and ham's.
LANGUAGES = {
    "German": (
        ["iso-8859-1", "iso-8859-15", "utf-8"],
        " ",
        "Glück günstig Prämie Vermögen Millionär Gebühr Überweisung Schnäppchen",
        "Grüße Büro Frühstück Prüfung Änderung Rückfrage Gespräch Übersicht",
    ),
    "Russian": (
        ["koi8-r", "windows-1251", "utf-8"],
        " ",
        "Выигрыш скидка кредит казино бесплатно заработок бонус распродажа",
        "Совещание отчёт проект завтра коллеги договор обед расписание",
    ),
    "Arabic": (
        ["windows-1256", "iso-8859-6", "utf-8"],
        " ",
        "جائزة مجانا ربح خصم قرض مليون عرض اربح",
        "اجتماع تقرير مشروع غدا الزملاء العقد الغداء الجدول",
    ),
    "Chinese": (
        ["gb2312", "gbk", "utf-8"],
        "",
        "免费 中奖 发票 优惠 贷款 赚钱 促销 彩票",
        "会议 报告 项目 明天 同事 合同 午饭 日程",
    ),
    "Traditional Chinese": (
        ["big5", "utf-8"],
        "",
        "免費 中獎 發票 優惠 貸款 賺錢 促銷 彩券",
        "會議 報告 專案 明天 同事 合約 午餐 日程",
    ),
    "Japanese": (
        ["iso-2022-jp", "shift_jis", "euc-jp", "utf-8"],
        "",
        "無料 当選 おめでとう 激安 ローン 儲かる カジノ 限定",
        "会議 報告書 プロジェクト 明日 よろしく 契約 昼食 予定",
    ),
    "Thai": (
        ["tis-620", "windows-874", "utf-8"],
        "",
        "ฟรี รางวัล ส่วนลด เงินกู้ คาสิโน โบนัส รวย โปรโมชั่น",
        "ประชุม รายงาน โครงการ พรุ่งนี้ เพื่อน สัญญา อาหาร ตาราง",
    ),
}


def mail(language, label, charset, seed):
    """The header is the same for both classes, so only the text can tell them apart."""
    _, joiner, spam, ham = LANGUAGES[language]
    words = (spam if label is Label.SPAM else ham).split()
    text = joiner.join(random.Random(seed).choices(words, k=12))
    body = base64.b64encode(text.encode(charset.replace("windows-874", "cp874")))
    header = f"Content-Type: text/plain; charset={charset}\nContent-Transfer-Encoding: base64\n\n"
    return header.encode() + body


@pytest.mark.parametrize("language", LANGUAGES)
def test_it_learns(language):
    classifier, site = Weighted(), Counts()
    charsets = LANGUAGES[language][0]
    for seed in range(10):
        for label, column in (Label.SPAM, SPAM), (Label.HAM, HAM):
            features = extract(mail(language, label, charsets[0], seed))
            weights = classifier.weigh(features, label, site, None)
            site += Counts.of_lesson(features, column, weights.site)
    for seed, charset in enumerate(charsets, 100):
        spam, ham = (
            classifier.score(extract(mail(language, label, charset, seed)), site, [Counts()])[0]
            for label in (Label.SPAM, Label.HAM)
        )
        assert spam.log_odds > 2 and ham.log_odds < -2, charset
