stored-exit-code = Zakończyło się z kodem { $code }.
stored-exit-signal = Zabił je sygnał { $signal }.
stored-timeout = Przekroczyło limit czasu.
stored-timeout-of = Przekroczyło limit czasu ({ $timeout }).
stored-stopped-by = Zatrzymał je sygnał { $signal }.
stored-output-lost = Nie udało się zapisać jego wyjścia: { $error }.
stored-output-not-text = (wyjście, które nie jest tekstem)

stored-code-hangup = Kod 129 zwykle oznacza zamknięcie terminala (SIGHUP).
stored-code-interrupt = Kod 130 zwykle oznacza Ctrl-C (SIGINT).
stored-code-illegal = Kod 132 zwykle oznacza instrukcję, której ten procesor nie ma (SIGILL).
stored-code-abort = Kod 134 zwykle oznacza, że program sam przerwał pracę (SIGABRT).
stored-code-arithmetic = Kod 136 zwykle oznacza dzielenie przez zero (SIGFPE).
stored-code-kill = Kod 137 zwykle oznacza, że proces zabito (SIGKILL), ręcznie albo z braku pamięci.
stored-code-segfault = Kod 139 zwykle oznacza błędny dostęp do pamięci (SIGSEGV).
stored-code-pipe = Kod 141 zwykle oznacza, że zniknął odbiorca jego wyjścia (SIGPIPE).
stored-code-terminate = Kod 143 zwykle oznacza, że coś kazało mu się zatrzymać (SIGTERM).
stored-killed = Najpewniej zabite (SIGKILL), ręcznie albo z braku pamięci. Szczytowe zużycie pamięci: { $peak }.
stored-killed-for-memory = Najpewniej zabrakło pamięci: w tym czasie jądro zabiło z tego powodu proces. Szczytowe zużycie pamięci: { $peak }.

stored-cannot-run = nie można uruchomić { $program }: { $why }
stored-run-not-found = nie znaleziono polecenia
stored-run-no-interpreter = nie znaleziono interpretera; sprawdź wiersz #! i czy plik nie ma końców wierszy z Windows
stored-run-shell-word = to część powłoki, a powłoka nie jest uruchamiana
stored-run-variable = w miejscu nazwy programu ustawiono zmienną
stored-run-one-word = całe polecenie jest jednym słowem, a takiego programu nie ma

stored-pid-ended = Proces { $pid } się zakończył. taskbell go nie uruchomił, więc nie wie, czy się powiódł.
stored-pid-left = Proces { $pid } nie jest już śledzony; nie został zatrzymany.

stored-stopped = zatrzymano { $count } { $count ->
        [one] proces
        [few] procesy
       *[many] procesów
    }
stored-stopped-by-force = zatrzymano { $count } { $count ->
        [one] proces
        [few] procesy
       *[many] procesów
    }; po zignorowaniu TERM trzeba było zabić { $killed }
stored-not-all-stopped = nie udało się zatrzymać { $left } z { $count } { $count ->
        [one] procesu
       *[other] procesów
    }; mogą należeć do innego użytkownika
stored-stop-none-left = żaden z jego procesów już nie działał
stored-stop-restarted = nic już nie działało, bo maszynę uruchomiono ponownie
stored-stop-out-of-reach = działa na innej maszynie albo w innym kontenerze, poza zasięgiem
stored-stop-unknown-process = niczego nie zatrzymano, bo jego proces nie jest znany
stored-stop-agent = kazano agentowi przerwać i się zatrzymał
stored-stop-done = zatrzymało się
stored-stop-not-yet = dostało polecenie zatrzymania, ale jeszcze działa
stored-stop-bot-restarted = niczego nie zatrzymano, bo bot został w międzyczasie uruchomiony ponownie

stored-host-panicked = Przerwał je błąd krytyczny (panic).
stored-host-dropped = Zostało porzucone przed końcem.
stored-host-shut-down = Bot wyłączył się, zanim się zakończyło.
stored-host-starts-nothing = taskbell został wyłączony, więc nie uruchamia zadań
stored-host-run-taken = to uruchomienie ma już zadanie: { $id }
stored-host-never-began = zadanie { $id } zakończyło się, zanim ruszyło
