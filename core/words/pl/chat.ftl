chat-denied = Nie masz dostępu do tego bota.
chat-denied-in-dm = Nie masz dostępu do tego bota. Twój identyfikator to { $user }; właściciel może go dodać do listy allow konta { $account }.
chat-denied-by-host = Nie możesz korzystać z tego bota. Twój identyfikator to { $user }.
chat-denied-to-nobody = Nie wiem, kto to napisał, bo wysłano to anonimowo albo jako kanał. Wyślij to ponownie we własnym imieniu.
stored-not-allowed = nie masz do tego uprawnień
stored-not-yours = to zadanie należy do kogoś innego
stored-moderators-only = to może zrobić tylko moderator
stored-operators-only = to polecenie jest dla operatorów tego bota, w wiadomości prywatnej
stored-too-old = to wysłano ponad dwie minuty temu, więc niczego nie zrobiono; wyślij ponownie
chat-unavailable = taskbell nie może tego teraz zrobić; powód jest w jego dzienniku.

help-title = Co możesz zrobić
help-board = { $command }: zobacz zadania
help-more = Więcej
help-status = { $command } status: co się dzieje, w skrócie
help-show = { $command } show ID: obejrzyj jedno; ID jest na końcu jego wiersza
help-logs = { $command } logs ID: koniec jego logu
help-read = { $command } read ID: cały jego wynik
help-children = { $command } children ID: jego podzadania
help-cancel = { $command } cancel ID: zatrzymaj jedno
help-ack = { $command } seen ID: daj znać, że zajmujesz się jego błędem
help-notify = { $command } notify ID TRYB: done_only, state_changes, failures_only albo silent
help-id = { $command } id: czego potrzebuje skrypt, by tu pisać
help-run = { $command } run NAZWA: uruchom zadanie
help-ask = { $command } ask AGENT TREŚĆ: zapytaj agenta
help-all = { $command } all: zadania wszystkich czatów
stored-usage = napisz tak: { $form }
stored-usage-job = napisz tak: run NAZWA, bez niczego dalej; zadanie nie przyjmuje argumentów
stored-not-a-length = { $text } nie mówi, na jak długo; napisz na przykład 30m, 1h 30m albo 7d
stored-no-such-policy = nie ma trybu { $name }; do wyboru: done_only, state_changes, failures_only, silent

id-title = Ta rozmowa
id-user = Twój identyfikator: { $user }
policy-changed = { $title }: { $policy ->
        [done_only] dostaniesz wiadomość, gdy się skończy
        [state_changes] zobaczysz postęp i dostaniesz wiadomość na końcu
        [failures_only] dostaniesz wiadomość tylko w razie błędu
       *[silent] nie dostaniesz o nim żadnej wiadomości
    }
stored-nothing-to-read = nie ma tu więcej do pokazania z tego wyniku
logs-title = Log: { $title }
logs-empty = Niczego nie wypisało.
logs-file-follows = Jest tego więcej, więc cały log idzie jako plik.
logs-file-refused = Nie udało się wysłać całego logu zadania { $title }: { $why }.
stored-logs-hidden = ten bot pokazuje tylko stan zadań, bez logów
cancel-title = Anulowano: { $title }
cancel-done = Anulowano { $title }: { $what }
seen-done = { $title }: { $seen }
cancel-descendants = Zadania podrzędne: anulowano { $count }, na pewno zatrzymano { $stopped }

start-done = Uruchomiono { $id }.
start-cannot-post = Uruchomiono { $id }, ale bot nie może tu pisać. { $why }. Do tego czasu wynik pokaże { $command }
stored-starts-nothing = ten bot nie uruchamia zadań z czatu
stored-no-jobs = nie ma tu zadania, które możesz uruchomić
stored-no-agents = nie ma tu agenta, którego możesz zapytać
stored-which-job = podaj zadanie: { $names }
stored-which-agent = podaj agenta: { $names }
stored-no-such-job = { $name } nie jest zadaniem, które możesz uruchomić; do wyboru: { $names }
stored-no-such-agent = { $name } nie jest agentem, którego możesz zapytać; do wyboru: { $names }
