duration = { $count } { $unit ->
        [d] d
        [h] godz.
        [m] min
       *[s] s
    }
duration-pair = { $large } { $small }
duration-instant = <1 s

stored-lost-lease = Wykonawca przestał dawać znaki życia i nie podał wyniku.
stored-lost-session = Jego sesja została zamknięta, zanim podało wynik.
stored-lost = Program, który je wykonywał, zniknął i nie podał wyniku.
stored-ancestor-cancelled = Było częścią zadania { $id }, które anulowano.
stored-flow-cancelled = Było częścią procesu { $id }, który anulowano.
stored-ancestor-timed-out = Było częścią zadania { $id }, któremu skończył się czas.

stored-stop-failed = nie udało się go zatrzymać: { $error }
stored-stop-elsewhere = działa w innym programie i to on musi je zatrzymać
stored-stop-at-heartbeat = wykonawca dowie się o tym, gdy znów się zgłosi
stored-stop-session = zamknięto jego sesję, o ile nie używa jej inne zadanie; wykonawca dowie się o tym, gdy znów się zgłosi
stored-stop-nothing = niczego nie zatrzymano, bo nie wiadomo, co je wykonuje

stored-no-such-task = żadne zadanie nie pasuje do { $name }; identyfikatory są na liście zadań
stored-several-tasks = pasuje kilka zadań; podaj jedno z nich: { $ids }
stored-already-ended = zadanie { $id } już się zakończyło ({ $status }); niczego nie zmieniono
stored-nothing-to-see = zadanie { $id } nie zakończyło się błędem, więc nie ma czego oznaczać
stored-no-duration = { $text } to nie jest czas trwania; podaj liczbę większą od zera i jednostkę, na przykład 90s, 5m, 2h albo 7d
stored-ambiguous-duration = { $text } jest niejednoznaczne; minuty zapisz jako m, a miesiące jako months
