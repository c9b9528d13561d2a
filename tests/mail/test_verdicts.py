import pytest

from mesh_core.mail.verdict import is_report, verdict

DONE = [
    *("DONE: ok", "DONE", "done.", "Done!", "DONE - all green", "DONE—shipped", "Done, with two notes", "DONE ok"),
    *(
        "**DONE:** ok",
        "**Done** ok",
        "__done__",
        "`DONE`",
        "## DONE\n\nAll of it.",
        "> DONE",
        "[DONE] ok",
        "- [x] Done",
    ),
    *("✅ DONE", "✔️ Done: ok", "Done ✅", ":tada: done!", "DONE：好了", "【DONE】好", "ＤＯＮＥ：好", "DONE測試都過"),
    *("Status: DONE", "**Result:** done", "\n\n  DONE: ok", "Done\nAll tests pass", "DONE (3 files)", "done (3 files)"),
    *(
        "完成",
        "完成：測試都過",
        "已完成。",
        "已经完成，测试通过",
        "任務完成！",
        "✅ **完成** 見下",
        "完成了",
        "搞定 都過了",
    ),
    *("DONE: no changes needed", "done:x", "**Done**: x"),
    "Done: fixed the error, and no test fails",
]
FAIL = [
    *("FAIL: no", "FAIL - the tests are red", "FAIL-the tests are red", "FAIL the tests are red", "Fail. It is red."),
    *("FAILED: ok", "Failure: no disk", "❌ FAIL", "❌ **Failed** — 4 tests", "### FAIL\n4 tests", "[FAIL] 4 tests"),
    *("BLOCKED: no password", "Blocked - no password", "⛔ BLOCKED", "Blocked by a missing key", "Blocked on review"),
    *("ERROR: no disk", "Error: no disk", "**Error**: x", "Failed to compile", "Verdict: FAIL", "## Result\n\nFAIL"),
    *(
        "失敗：測試沒過",
        "失败：测试没过",
        "失敗了",
        "❌ 執行失敗，見下",
        "錯誤：沒有密碼",
        "错误 - 没有密码",
        "受阻：缺密碼",
    ),
    *(
        "無法完成這個任務",
        "无法完成",
        "未完成：缺密碼",
        "結果：失敗",
        "FAIL: 0 of 9 tests pass",
        "FAIL: none of them pass",
    ),
    *("Not done. Which branch?", "NOT DONE: no key", "Final answer: FAIL - red", "完成失败", '{"status":"FAIL"}'),
    *('FAILED "test_login"', "failed：x", "`FAIL:` x"),
]
NEITHER = [
    *("", "Working on it", "Which branch do you mean?", "42", "undone: x", "Reply DONE: when finished"),
    *("Not done yet", "NOT DONE YET", "Done: false", "完成：否", "Error: none. All tests pass"),
    *("Failures fixed", "Failover: test it", "Fail fast is on now", "Failed tests are fixed", "fail-safe mode added"),
    *("Error handling is added", "error.py is clean", "error_handler is gone", "Error `E42` is fixed", "Errors: 0"),
    *("Blocked users are hidden", "Failed: 0, passed: 12", "Error: none", "FAIL_FAST is set", "DONE/FAIL comes later"),
    *("Done is better than perfect", "Done reading, and now I start", "Done? Not yet.", "done() is called"),
    *("~~DONE~~ not yet", "- [ ] Done", "❌ Done"),
    *(
        "完成度 50%",
        "完成後我會回報",
        "完成了一半",
        "已完成 parser，正在測試",
        "完成了嗎？",
        "失敗的測試已修好",
        "错误已修正",
    ),
]


@pytest.mark.parametrize(("expected", "texts"), [("done", DONE), ("fail", FAIL), ("", NEITHER)])
def test_a_reply_is_read_as_models_write_it(expected, texts):
    assert {text: verdict(text) for text in texts} == dict.fromkeys(texts, expected)


def test_a_send_is_a_report_only_in_the_strict_form_and_then_has_a_verdict():
    reports = ["DONE: ok", "**done：** ok", "FAILED: ok", "Failure: x", "[FAIL]: x", "Done."]
    requests = ["Fail fast if the config is missing", "Error: it crashes, please look", "FAIL the build on warnings"]

    assert all(map(is_report, reports)) and all(map(verdict, reports))
    assert not any(map(is_report, [*requests, "Blocked: can you look?", "完成：第二階段"]))
