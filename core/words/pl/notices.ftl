on-host = { $title } na { $host }
runtime = { $runtime ->
        [subagent] agent pomocniczy
        [acp] agent
        [cron] z harmonogramu
       *[other] { $runtime }
    }
status = { $status ->
        [queued] w kolejce
        [running] w toku
        [succeeded] gotowe
        [failed] nieudane
        [timed_out] przerwane po czasie
        [cancelled] anulowane
       *[lost] zaginione
    }
standing = { $status ->
        [queued] czeka od { $time }
        [running] trwa od { $time }
        [succeeded] gotowe w { $time }
        [failed] błąd po { $time }
        [timed_out] czas minął po { $time }
        [cancelled] anulowano po { $time }
       *[lost] zaginęło po { $time }
    }
status-ended = zakończone, wynik nieznany
standing-ended = zakończone po { $time }, wynik nieznany
standing-blocked = niedokończone, wymaga uwagi
standing-cancelled-by = anulowano po { $time } ({ $who })
standing-requeued = czeka na ponowienie, próba { $attempt }
standing-attempt = { $standing }, próba { $attempt }
standing-with-exit = { $standing } (kod { $code })
time-left = zostało około { $time }
seen = 👀 widziane
seen-by = 👀 zajmuje się tym { $who }
children-done = zakończone: { $done }/{ $total }
children-failed = { $before }, { $count } { $count ->
        [one] nieudane
        [few] nieudane
       *[many] nieudanych
    }
children-cancelled = { $before }, { $count } { $count ->
        [one] anulowane
        [few] anulowane
       *[many] anulowanych
    }
last-progress = Ostatni postęp: { $progress }
stored-message = Wiadomość
stored-message-from = Wiadomość z { $host }

notice-correction = Sprostowanie: jednak się nie udało.
notice-late-result = Spóźniony wynik: { $status }, choć uznano je za { $was }.
notice-recovered = Znów działa.
notice-recovered-after = Znów działa po { $count } { $count ->
        [one] nieudanej próbie
       *[other] nieudanych próbach
    }.
notice-stalled = Mogło utknąć: brak postępu od { $time }
notice-also-cancelled = Anulowano też: { $titles }
notice-cut = Skrócono.
notice-repeat = To może być powtórka: pierwszej próby nie potwierdzono.
notice-restored = Z przywróconej kopii zapasowej: może być powtórzone lub nieaktualne.
notice-unrecorded = ⚠️ Nie udało się zapisać tego wyniku; dysk może być pełny. Późniejsze powiadomienie może go powtórzyć albo uznać zadanie za zaginione.
first-ended-at = Koniec pierwszego:
hint-logs = Log:
hint-read = Skrócono. Całość:
hint-show = Szczegóły jednego z nich:

stored-outcome-queued = 🕓 { $name }: nadal czeka
stored-outcome-running = ⏳ { $name }: nadal trwa
stored-outcome-failed = ❌ { $name }: błąd. { $gist }
stored-outcome-timed-out = ⏰ { $name }: czas minął. { $gist }
stored-outcome-cancelled = 🛑 { $name }: anulowano. { $gist }
stored-outcome-lost = ❓ { $name }: zaginęło. { $gist }

digest-title = Zakończono { $count } { $count ->
        [one] zadanie
        [few] zadania
       *[many] zadań
    }
digest-title-with-trouble = Zakończono { $count } { $count ->
        [one] zadanie
        [few] zadania
       *[many] zadań
    }, z problemami: { $trouble }
digest-alerts = Powiadomienia: { $count }
digest-runs = { $count } { $count ->
        [few] uruchomienia
       *[many] uruchomień
    }, ostatnie: { $last }
digest-runs-with-failures = { $count } { $count ->
        [few] uruchomienia
       *[many] uruchomień
    }, nieudane: { $failed }, ostatnie: { $last }
roundup-title = Udane zadania: { $succeeded } z { $count }
roundup-to-come = Jeszcze w toku: { $count }
reply-in-file = Skrócono. Całość jest w pliku { $name }.
sweep-total = 🏁 { $job }: { $runs } { $runs ->
        [few] uruchomienia
       *[many] uruchomień
    } w { $time }, { $succeeded } { $succeeded ->
        [one] udane
        [few] udane
       *[many] udanych
    }

board-title = Zadania: { $active } { $active ->
        [one] aktywne
        [few] aktywne
       *[many] aktywnych
    } · razem { $total }{ $plus }
board-more = i jeszcze { $count }{ $plus }
board-part-of = Uruchomione przez: { $title }
board-more-late = Pominięte spóźnione zadania: { $count }. Zobacz
board-empty = Nie ma tu aktywnych ani niedawnych zadań
board-none-yours = Nie masz tu aktywnych ani niedawnych zadań
board-others = Zadania innych osób: aktywne { $active } · łącznie { $total }{ $plus }
board-elsewhere = W innych czatach: aktywne { $active } · razem { $total }
board-ago = { $time } temu
board-chat = dla { $chat }
board-notice-pending = wynik w drodze
board-notice-with-agent = czeka na agenta
board-notice-undelivered = nie dostarczono wyniku
flow-status = { $status ->
        [waiting] czeka
        [blocked] zablokowany
       *[other] { $status }
    }
board-flow = proces · { $status } od { $time }
board-flow-at = proces · { $status } na kroku { $step } od { $time }
board-flow-awaits = Czeka na: { $what }
stop-question = Zatrzymać { $title } razem z podzadaniami?
snapshot-active = Zadania: { $active } { $active ->
        [one] aktywne
        [few] aktywne
       *[many] aktywnych
    }
snapshot-idle = Zadania: brak aktywnych{ $failures ->
        [0] { "" }
        [one] { " " }· { $failures } niedawny błąd
        [few] { " " }· { $failures } niedawne błędy
       *[many] { " " }· { $failures } niedawnych błędów
    }

button-stop = Zatrzymaj
button-stop-all = Zatrzymaj wszystkie
button-keep-running = Nie zatrzymuj
button-logs = Log
button-children = Podzadania
button-refresh = Odśwież
button-more = Dalej
button-back = Wróć
button-my-tasks = Moje zadania
button-show = Pokaż mi
button-read = Czytaj całość
button-run-again = Uruchom ponownie
button-seen = Widzę

## Files

files-not-shown = 📎 Zachowane pliki, których tu nie pokazano: { $count }
files-left-out = Pominięto: { $names } ({ $why })
file-delayed = Jeszcze nie wysłano, próby trwają: { $name } ({ $why })
file-omission = { $reason ->
        [missing] nie znaleziono
        [not_a_file] to nie jest zwykły plik
        [unreadable] nie udało się odczytać
        [empty] pusty plik
        [too_large] ponad { $mib } MiB
        [too_many] limit plików: { $most }
        [bad_name] niedozwolona nazwa
        [outside] ukryty albo poza folderem zadania
        [not_kept] nie udało się zapisać kopii; dysk może być pełny
       *[refused] odrzucone przez platformę
    }

## To fallback_to, about another chat

outage-title = Brak dostępu do { $chat }
outage-reason = { $reason }.
outage-waiting = Oczekujące powiadomienia: { $count }.
outage-over-title = { $chat } znów odpowiada
outage-over = Przerwa trwała { $time }.
outage-still-held = Nadal wstrzymane: { $count }. Na maszynie z taskbellem uruchom: taskbell tasks retry --all
