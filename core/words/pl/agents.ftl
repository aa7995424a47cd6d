## How an agent's turn ended

stored-agent-error = Agent zgłosił błąd: { $cause }
stored-agent-error-unexplained = Agent zgłosił błąd, ale nie podał przyczyny.
stored-agent-no-message = Agent zakończył pracę bez wiadomości.
stored-agent-refused = Agent odmówił dalszej pracy.
stored-agent-out-of-tokens = Agent osiągnął limit tokenów.
stored-agent-out-of-requests = Agent osiągnął limit żądań na jedną turę.
stored-agent-unknown-stop = Agent przerwał pracę z powodu, którego taskbell nie zna.
stored-agent-not-permitted = Agent przerwał pracę, bo nie dostał zgody na: { $things }
stored-agent-exited = Agent zakończył działanie bez odpowiedzi ({ $status }).
stored-agent-interrupted = Tura została przerwana.
stored-agent-died = Agent zakończył działanie przed końcem tury.
stored-agent-closed = Agent zamknął połączenie bez odpowiedzi.
stored-agent-ignored-cancel = Agent nie odpowiedział na anulowanie, więc został zatrzymany.

## What it left undone

stored-agent-unasked = Zmienione bez pytania o zgodę: { $things }
stored-agent-was-refused = Odmówiono zgody na: { $things }
stored-agent-work-failed = Nie powiodło się w tle: { $things }
stored-agent-work-running = Nadal trwa w tle: { $things }
stored-agent-work-stopped = Zatrzymano przed końcem: { $things }
stored-part-more-things = { $things }; i jeszcze { $count }
stored-part-detached-one = proces odłączony przez agenta
stored-part-detached = { $count ->
        [few] { $count } procesy odłączone przez agenta
       *[other] { $count } procesów odłączonych przez agenta
    }
stored-part-follow-up = dalszy ciąg pracy agenta
stored-part-unnamed-call = wywołanie narzędzia
stored-part-unnamed-task = zadanie

## Why it could not be asked

stored-agent-cannot-start = Nie można uruchomić agenta { $program }: { $error }. Sprawdź: { $place }.
stored-agent-no-folder = Nie można utworzyć folderu dla agenta: { $error }.
stored-agent-no-session = Agent nie otworzył sesji: { $why }
stored-part-silent = nie odpowiedział w ciągu { $patience }
stored-part-cancelled-first = zadanie wcześniej anulowano
stored-agent-signed-out = Agent nie jest zalogowany. Zaloguj się jego własnym programem na maszynie, na której działa, albo ustaw tam jego klucz API.
stored-agent-signed-out-because = Agent nie jest zalogowany: { $why }. Zaloguj się jego własnym programem na maszynie, na której działa, albo ustaw tam jego klucz API.
stored-part-sign-in-unfinished = logowanie metodą { $method } nie zostało ukończone
stored-agent-unknown-mode = Agent nie ma trybu { $mode }. { $remedy }
stored-agent-no-modes = Nie ma żadnych trybów, więc ustaw mode na "none".
stored-agent-modeless = Agent nie ma trybów, więc taskbell nie może wymusić pytania o zgodę i nie daje mu polecenia. Jeśli wolno mu działać bez pytania, ustaw mode = "none" w jego tabeli acp.
stored-agent-modes = Ustaw mode na jeden z: { $modes }.
stored-agent-mode-needed = Agent nie ma trybu, o którym wiadomo, że pyta o zgodę, więc nie dostaje polecenia. Ustaw mode na jeden z: { $modes }.
stored-agent-mode-refused = Agent nie przełączył się w tryb { $mode }, więc nie został zapytany: { $why }
stored-agent-session-unreachable = Nie można połączyć się z sesją agenta: { $error }.
stored-agent-session-closed = Sesja agenta została zamknięta.
stored-agent-session-failed = Sesja agenta uległa awarii: { $error }.
stored-agent-session-ended = Sesja agenta zakończyła się, zanim odpowiedział.

## What it is doing

stored-agent-queued = Czeka na wcześniejsze polecenie w tej rozmowie
stored-agent-afresh = Agent był zatrzymany i nie może wczytać swojej sesji, więc zaczyna od nowa
stored-agent-chat-unreachable = Nie udało się zapytać na czacie: { $why }
stored-part-no-config = nie da się odczytać konfiguracji
stored-agent-waiting = Czeka najwyżej { $patience } na: { $things }
stored-agent-granted = Udzielono zgody: { $action }
stored-agent-denied = Odmówiono zgody: { $action }
stored-plan-step = Ukończono { $done } z { $total }: { $step }

## An agent asks

stored-agent-asks = Agent prosi o zgodę.
stored-agent-waits-for = Agent czeka w terminalu na zgodę na użycie { $tool }.
stored-agent-asks-for = Agent prosi o zgodę na użycie { $tool }.
stored-option-allow = Zezwól
stored-option-deny = Odmów
stored-option-allow-edits = Zezwól na edycje w tej sesji
stored-option-allow-rules = W tej sesji zezwalaj na { $rules }
stored-option-allow-folders = Zezwól i udostępnij { $folders } tej sesji
stored-option-skip = Pomiń to pytanie
stored-choose-several = Aby wybrać kilka, wypisz je po przecinku.
stored-answer-misfit = Ta odpowiedź nie pasuje: { $wanted }
stored-wants-choices = wybierz spośród podanych opcji.
stored-wants-number = podaj liczbę.
stored-wants-no-comma = napisz liczbę bez przecinka, na przykład 1000 albo 1.5.
stored-wants-whole-number = podaj liczbę całkowitą.
stored-wants-range = musi mieścić się w zakresie od { $least } do { $most }.
stored-wants-size = jej długość musi wynosić od { $least } do { $most }.
stored-not-answered = { $action } (nikt nie odpowiedział)
stored-not-asked = { $action } (nie udało się zapytać na czacie)

## Going on with an agent

continue-button = Odpowiedz
continue-hint = Odpowiedz na tę wiadomość, aby kontynuować.
help-continue = { $command } continue ID POLECENIE: kontynuuj sesję tego agenta
stored-no-session = zadanie { $id } nie ma sesji agenta, którą można kontynuować; zapytaj agenta od nowa
stored-session-busy = agent wciąż pracuje w tej sesji; poczekaj na odpowiedź albo go zatrzymaj
stored-cannot-load = Agent nie może wrócić do wcześniejszej sesji, więc nie został zapytany. Zapytaj go od nowa.
