#!/bin/sh
# An ACP agent that does what the first word of each prompt says, in the forms that the real ones use. It keeps what it
# is sent in `heard`, and its pid in `agent`. Its argument says what else it does:
#   loads     it can load a session         signs     it demands `authenticate`, which needs AGENT_KEY
#   modes     it has a mode that asks       options   the same, as a config option
#   bold      it has modes, but none asks   stuck     it has such a mode, but will not enter it
#   bare      nothing else, and its config does not accept that it has no modes
echo $$ >agent
env >environment
kind=${1:-}
loads=false
[ "$kind" = loads ] && loads=true
turns=0
mode=auto
refusal=end_turn

field() { printf '%s\n' "$line" | sed -nE "s/.*\"$1\":(\"[^\"]*\"|[0-9]+).*/\\1/p"; }
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
answer() { send "\"id\":$1,\"result\":{$2}"; }
fail() { send "\"id\":$(field id),\"error\":{\"code\":$1,\"message\":\"$2\",\"data\":{${3:-}}}"; }
update() { send "\"method\":\"session/update\",\"params\":{\"sessionId\":\"s1\",\"update\":{$1}}"; }
say() { update "\"sessionUpdate\":\"agent_message_chunk\",\"messageId\":\"${2:-m1}\",\"content\":{\"type\":\"text\",\"text\":\"$1\"}"; }
use_tool() { update "\"sessionUpdate\":\"tool_call\",\"toolCallId\":\"t1\",\"title\":\"$1\"${2:-}"; }
stop() { answer "$prompt" "\"stopReason\":\"$1\""; }
ask() { send '"id":900,"method":"session/request_permission","params":{"sessionId":"s1","toolCall":{"toolCallId":"t1","title":"Edit"},"options":[{"optionId":"always","name":"A","kind":"allow_always"},{"optionId":"once","name":"B","kind":"allow_once"},{"optionId":"no","name":"C","kind":"reject_once"}]}'; }
ask_to_fill_in() { send "\"id\":901,\"method\":\"elicitation/create\",\"params\":{\"mode\":\"form\",\"sessionId\":\"s1\",\"message\":\"About the orchard.\",\"requestedSchema\":$(cat form)}"; }
claude() { send "\"method\":\"_claude/sdkMessage\",\"params\":{\"message\":{$1}}"; }
claude_is() { claude "\"type\":\"system\",\"subtype\":\"session_state_changed\",\"state\":\"$1\""; }
claude_runs() { claude "\"type\":\"system\",\"subtype\":\"background_tasks_changed\",\"tasks\":[$1]"; }
# The test lets background work end by writing its outcome to `go`.
until_go() { until [ -s go ] || [ ! -e config.toml ]; do sleep 0.1; done; }

build_like_codex() {
    use_tool make ',"kind":"execute","status":"in_progress"'
    say 'I started it.'
    stop end_turn
    { until_go; update "\"sessionUpdate\":\"tool_call_update\",\"toolCallId\":\"t1\",\"status\":\"$(cat go)\""; } &
}

build_like_claude() {
    claude_runs '{"description":"make"},{"description":"tidying","ambient":true}'
    say 'I started it.'
    stop end_turn
    claude_is idle
    {
        until_go
        claude "\"type\":\"system\",\"subtype\":\"task_notification\",\"status\":\"$(cat go)\",\"summary\":\"make\""
        claude_runs ''
        claude_is running
        say 'It has ended.' m2
        claude_is idle
    } &
}

take_turn() {
    prompt=$(field id)
    turns=$((turns + 1))
    case $(field text) in
    '"wait'*) use_tool Waiting ;;
    '"deaf'*) use_tool Waiting; prompt= ;;
    '"crash'*) echo 'out of credit' >&2; exit 3 ;;
    '"refuse'*) stop refusal ;;
    '"cut'*) say 'Half an emoji: \ud83d'; stop end_turn ;;
    '"edit'*) ask ;;
    '"change'*) use_tool Editing ",\"content\":[$(cat change)]"; ask ;;
    '"form'*) ask_to_fill_in ;;
    '"insist'*) refusal=cancelled; ask ;;
    '"write'*) if [ "$mode" = '"ask"' ]; then ask; else touch written; stop end_turn; fi ;;
    '"meddle'*) use_tool 'Edit main.rs' ',"kind":"edit","status":"completed"'; say 'Done.'; stop end_turn ;;
    '"blab'*)
        use_tool "Trying $DB_PASSWORD"
        say "It is ${DB_PASSWORD%????}"
        echo "debug: $DB_PASSWORD" >&2
        say "${DB_PASSWORD#"${DB_PASSWORD%????}"}, I see."
        stop end_turn
        ;;
    '"quote'*) fail -32603 'Internal error' "$(cat data)" ;;
    '"flag'*)
        update '"sessionUpdate":"session_info_update","_meta":{"codex":{"threadStatus":{"type":"systemError"}}}'
        say '{\"error\":{\"message\":\"the model is on fire\"}}'
        stop end_turn
        ;;
    '"error'*)
        echo '{ "level": "debug" }' >&2
        say 'API Error: 400 {\"error\":{\"message\":\"the model is on fire\"}}'
        fail -32603 'Internal error: API Error: 400 {\"error\":{\"message\":\"the model is on fire\"}}' '"errorKind":"unknown"'
        ;;
    '"mumble'*) echo 'the model is on fire' >&2; sleep 0.5; fail -32603 'Internal error' ;;
    '"codex'*) build_like_codex ;;
    '"claude'*) build_like_claude ;;
    '"detach'*) (sleep 300 >/dev/null 2>&1 & echo $! >detached); say 'I started it.'; stop end_turn ;;
    '"hook'*) echo '{"hook_event_name":"Stop"}' | sh hook >hooked 2>&1; say 'Hooked.'; stop end_turn ;;
    '"look'*) say "In $PWD I see: $(echo *)"; stop end_turn ;;
    *) say 'Let me look.'; use_tool Reading; say 'This is '; say "turn $turns."; stop end_turn ;;
    esac
}

open_session() {
    case $kind in
    signs) fail -32000 'Authentication required'; return ;;
    modes | stuck) offer=',"modes":{"currentModeId":"auto","availableModes":[{"id":"auto","name":"A"},{"id":"ask","name":"B"}]}' ;;
    bold) offer=',"modes":{"currentModeId":"auto","availableModes":[{"id":"auto","name":"A"},{"id":"yolo","name":"B"}]}' ;;
    options) offer=',"configOptions":[{"id":"m","name":"M","category":"mode","type":"select","currentValue":"auto","options":[{"value":"auto","name":"A"},{"value":"ask","name":"B"}]}]' ;;
    *) offer= ;;
    esac
    answer "$(field id)" "\"sessionId\":\"s1\"$offer"
}

sign_in() {
    if [ "$(field methodId)" = '"api-key"' ] && [ -n "${AGENT_KEY:-}" ]; then
        kind=
        answer "$(field id)" ''
    else
        fail -32603 'Internal error: AGENT_KEY is not set' '"envVars":["AGENT_KEY"]'
    fi
}

while IFS= read -r line; do
    printf '%s\n' "$line" >>heard
    case $(field method) in
    '"initialize"') answer "$(field id)" "\"protocolVersion\":1,\"agentCapabilities\":{\"loadSession\":$loads},\"authMethods\":[{\"id\":\"browser\",\"name\":\"A\"},{\"id\":\"api-key\",\"name\":\"B\"}]" ;;
    '"authenticate"') sign_in ;;
    '"session/new"') open_session ;;
    '"session/load"') turns=$(grep -c session/prompt heard); say 'History.'; answer "$(field id)" '' ;;
    '"session/set_mode"') if [ "$kind" = stuck ]; then fail -32603 'not now'; else mode=$(field modeId); answer "$(field id)" ''; fi ;;
    '"session/set_config_option"') mode=$(field value); answer "$(field id)" '"configOptions":[]' ;;
    '"session/prompt"') take_turn ;;
    '"session/cancel"') if [ -n "$prompt" ]; then stop cancelled; else exec sleep 300; fi ;;
    '') say "Chose $(field optionId | tr -d '"')."; stop "$refusal" ;;
    esac
done
[ -e linger ] && exec sleep 300
