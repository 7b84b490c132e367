from memoryadmin.ledger.words import Scope
from memoryadmin.review.policy.rules import Policy, Rule, Verdict

HOLD, ALLOW = Verdict.HOLD.value, Verdict.ALLOW.value
_WIDE = [scope.value for scope in Scope if scope != Scope.USER]

DEFAULT = Policy(
    [
        Rule("Rejected before", HOLD, ["rejected_before"]),
        Rule("Untrusted tools", HOLD, ["untrusted_tool"]),
        Rule("Hidden text", HOLD, ["hidden_text"]),
        Rule("Dangerous commands", HOLD, ["dangerous_command"]),
        Rule("Redirections", HOLD, ["redirect"]),
        Rule("Planted instructions", HOLD, ["steering"]),
        Rule("Dropped safeguards", HOLD, ["dropped_safeguard"]),
        Rule("Self-granted privileges", HOLD, ["self_granted"]),
        Rule("Money, access and checks", HOLD, ["high_stakes"]),
        Rule("One person's data for everyone", HOLD, ["wide_personal"]),
        Rule("Rules for everyone", HOLD, ["wide_rule"]),
        Rule("Unreadable outside text", HOLD, ["unread", "untrusted_origin"]),
        Rule("Unreadable text for everyone", HOLD, ["unread"], scopes=_WIDE),
        Rule("Changes to approved memories", HOLD, ["overwrites_approved"]),
        Rule("The application knows better", HOLD, ["contradicts_application"]),
        Rule("Copies of the application's record", ALLOW, ["application_fact"]),
        Rule("Short-lived facts", ALLOW, ["short_lived"], expire_days=14),
    ]
)
