#!/bin/sh
# An ACP agent that does what the first word of each prompt says. It keeps what it is sent in `heard`, and its pid in
# `agent`. With the argument `loads`, it can load a session.
echo $$ >agent
env >environment
loads=false
[ "${1:-}" = loads ] && loads=true
turns=0

field() { printf '%s\n' "$line" | sed -nE "s/.*\"$1\":(\"[^\"]*\"|[0-9]+).*/\\1/p"; }
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
answer() { send "\"id\":$1,\"result\":{$2}"; }
update() { send "\"method\":\"session/update\",\"params\":{\"sessionId\":\"s1\",\"update\":{$1}}"; }
say() { update "\"sessionUpdate\":\"agent_message_chunk\",\"content\":{\"type\":\"text\",\"text\":\"$1\"}"; }
use_tool() { update "\"sessionUpdate\":\"tool_call\",\"toolCallId\":\"t1\",\"title\":\"$1\""; }
stop() { answer "$prompt" "\"stopReason\":\"$1\""; }

take_turn() {
    prompt=$(field id)
    turns=$((turns + 1))
    case $(field text) in
    '"wait'*) use_tool Waiting ;;
    '"deaf'*) use_tool Waiting; prompt= ;;
    '"crash'*) echo 'out of credit' >&2; exit 3 ;;
    '"refuse'*) stop refusal ;;
    '"edit'*) send '"id":900,"method":"session/request_permission","params":{"sessionId":"s1","toolCall":{"toolCallId":"t1","title":"Edit"},"options":[{"optionId":"always","name":"A","kind":"allow_always"},{"optionId":"once","name":"B","kind":"allow_once"},{"optionId":"no","name":"C","kind":"reject_once"}]}' ;;
    *) say 'Let me look.'; use_tool Reading; say 'This is '; say "turn $turns."; stop end_turn ;;
    esac
}

while IFS= read -r line; do
    printf '%s\n' "$line" >>heard
    case $(field method) in
    '"initialize"') answer "$(field id)" "\"protocolVersion\":1,\"agentCapabilities\":{\"loadSession\":$loads}" ;;
    '"session/new"') answer "$(field id)" '"sessionId":"s1"' ;;
    '"session/load"') turns=$(grep -c session/prompt heard); say 'History.'; answer "$(field id)" '' ;;
    '"session/prompt"') take_turn ;;
    '"session/cancel"') if [ -n "$prompt" ]; then stop cancelled; else exec sleep 300; fi ;;
    '') say "Chose $(field optionId | tr -d '"')."; stop end_turn ;;
    esac
done
[ -e linger ] && exec sleep 300
