## Command menus. An earlier entry is known for ours by this English, so it must not change.

menu-tasks = Zadania w tle w tym czacie
menu-status = Co teraz trwa
slash-tasks = Zadania w tle w tym miejscu
slash-status = Które zadania w tle teraz trwają
slash-arguments = Na przykład: cancel ab12 albo help

## What a platform answers by itself

command-not-available = To polecenie nie jest tu dla Ciebie dostępne.
button-too-old = Ta wiadomość jest za stara. Poproś o tablicę jeszcze raz.
private-stand-in = Naciśnij przycisk, a odpowiedź zobaczysz tylko Ty.
channel-reply-here = Odpowiedz na tę wiadomość, a przekażę Twój tekst do tego wpisu:
channel-reply-in-dm = Napisz to w prywatnym czacie z tym botem; właśnie Cię tam zapytał.
channel-reply-needs-dm = Bot nie mógł do Ciebie napisać. Otwórz czat z nim i naciśnij Start, a potem ten przycisk jeszcze raz.
cannot-post-here = Nie można tu wysyłać wyników. { $why }.
console-hint = Wpisz /tasks albo /status.
console-not-available = To nie jest tu dostępne.
matrix-encrypted = Ten pokój jest szyfrowany, a w takich nie mogę czytać ani pisać. Zaproś mnie do pokoju bez szyfrowania.
matrix-encrypted-dm = Ten czat jest szyfrowany, więc nie mogę go czytać. Masz ode mnie zaproszenie do czatu bez szyfrowania; napisz do mnie tam.
matrix-write-here = Ten czat nie jest szyfrowany, więc mogę go czytać. Pisz do mnie tutaj.
