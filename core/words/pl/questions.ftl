## Pytanie

question-part = Część { $part } z { $parts }
question-expires = { $id } · Otwarte do
question-hint-reply = Odpowiedz na tę wiadomość.
question-hint-command = Odpowiedz poleceniem
question-blank-text = TEKST
question-blank-number = NUMER
question-button-text = Napisz odpowiedź
question-yes = Tak
question-no = Nie
question-asks-permission = Prosi o pozwolenie.
question-withheld = { $why }.
question-withheld-permission = { $why }, więc nie można stąd na to pozwolić.
question-too-large = Treść jest za długa, by pokazać ją w całości
question-redacted = Część treści wygląda na sekret i jest ukryta
question-status-only = Ten bot nie pokazuje szczegółów
stored-question-title = Pytanie
stored-question-title-from = Pytanie z { $host }
help-answer = { $command } answer ID TEKST: odpowiedz na jego pytanie

## Co się z nim stało

question-person = { $name } ({ $user })
question-someone = Ktoś
question-answered-by = { $who } odpowiada: { $answer }
question-answered = Odpowiedź spoza czatu: { $answer }
question-expired = Wygasło bez odpowiedzi.
question-gave-up = Wycofane: pytający przestał czekać.
question-answered-at-terminal = Wycofane: odpowiedziano w terminalu.
question-asker-gone = Wycofane: pytającego już nie ma.
question-task-ended = Wycofane: zadanie się zakończyło.
question-undeliverable = Wycofane: nie udało się go doręczyć.

## Co słyszy odpowiadający

answer-taken = Odpowiedź przyjęta.
answer-late = Za późno, ta odpowiedź się nie liczy. { $outcome }
answer-not-offered = To nie jest żadna z opcji; wybierz spośród: { $options }
answer-needs-text = To pytanie nie ma opcji; odpowiedz słowami.
answer-empty = Odpowiedź jest pusta; wpisz tekst.
answer-too-long = Odpowiedź przekracza limit { $limit } KiB; skróć ją.
answer-holds-secret = Odpowiedź wygląda, jakby zawierała sekret, a taskbell ich nie przechowuje; przekaż go inną drogą.
answer-not-shown = Pytanie nie zostało tu jeszcze pokazane w całości; odpowiedz, gdy się pojawi.
answer-not-allowed = Nie możesz odpowiedzieć na to pytanie.
answer-no-question = W tym czacie nie zadano takiego pytania.
answer-by-reply = Odpowiedz na tamtą wiadomość, wpisując swój tekst.
stored-several-questions = to zadanie ma kilka otwartych pytań; wskaż jedno z nich: { $ids }

stored-unanswerable = nikt nie mógłby odpowiedzieć: { $why }
stored-part-no-chat = zadanie nie ma czatu; wskaż go przez --to albo ustaw default_to
stored-part-only-sends = konto { $account } tylko wysyła; wpisz w jego `allow`, kto może odpowiadać, i pozwól mu odbierać
stored-part-token-refused = token konta { $account } jest odrzucany; zobacz `taskbell status`
stored-part-no-daemon = demon nie działa, więc nikt nie usłyszy odpowiedzi; uruchom `taskbell serve`
