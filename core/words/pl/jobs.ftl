## A job that has not run, or runs badly

job-late-title = { $job }: spóźnienie
job-still-late-title = { $job }: nadal spóźnienie
job-late = Od terminu { $due } nie ruszył żaden przebieg.
job-expected = Harmonogram: { $schedule }
job-every = co { $period }
job-last-run = Ostatni przebieg: { $at }, { $status }
job-never-ran = Nie było jeszcze żadnego przebiegu.
job-runs-later = Przebiegi ruszają stale o { $time } później. Czy strefa czasowa jest właściwa?
job-runs-earlier = Przebiegi ruszają stale o { $time } wcześniej. Czy strefa czasowa jest właściwa?
job-resumed-title = { $job }: znów działa
job-resumed = Przebieg ruszył { $time } po terminie.
job-failing-title = { $job }: nadal błąd
job-failing = { $count ->
        [one] Ostatni przebieg się nie powiódł.
       *[other] Nieudane przebiegi z rzędu: { $count }.
    }
job-flipping-title = { $job }: harmonogram ciągle się zmienia
job-flipping = Każdy przebieg zastępuje harmonogram poprzedniego, więc nikt nie zauważy, gdy jeden z nich ustanie.
job-flipping-remedy = Nadaj każdemu osobne --job albo wpisz to w każdym wierszu, który je uruchamia: { $flags }
job-slow-title = { $job }: trwa dłużej niż zwykle
job-slow = Trwa już { $time }, a zwykle { $usual }.
job-flapping = Na przemian zawodzi i działa. Następna wiadomość przyjdzie, gdy trzy przebiegi z rzędu skończą się tak samo.
job-failures-in-a-row = Nieudane przebiegi z rzędu: { $count }.
job-usually = zwykle { $time }
stored-lost-ping = Zgłosiło początek, ale nie koniec.

## /tasks jobs

help-jobs = { $command } jobs: stałe zadania, które tu raportują, i ich ostatnie przebiegi
help-pause = { $command } pause NAZWA [2h], { $command } resume NAZWA: wstrzymaj lub wznów jego alerty
jobs-title = Stałe zadania: { $count }
jobs-empty = Żadne stałe zadanie tu nie raportuje
job-state = { $state ->
        [new] nowe
        [up] działa
        [running] trwa
        [late] spóźnione
        [failing] zawodzi
       *[paused] wstrzymane
    }
job-late-by = termin { $time } temu
job-due-in = termin za { $time }
job-ran-ago = ostatnio { $time } temu
job-paused = { $job }: wstrzymano. Do wznowienia nikt nie dowie się o spóźnieniu ani błędzie.
job-paused-for = { $job }: wstrzymano. Przez { $time } nikt nie dowie się o spóźnieniu ani błędzie.
job-unpaused = { $job }: znów pod nadzorem.
button-pause = Wstrzymaj
button-resume = Wznów
stored-unknown-job = nie ma stałego zadania { $name }; wypisz je, aby poznać nazwy

## Runs that do not count, and alerts that would reach nobody

stored-job-not-its-own = stałe zadanie { $name } nie przyjmuje przebiegów od tokenu { $token }; dopisz go do workers tego zadania albo użyj innej nazwy
stored-job-no-chat = nie ma czatu, który dowie się o spóźnieniu; podaj go w --to lub `to` albo ustaw default_to
stored-unknown-account = nie ma konta { $account }; użyj jednego z: { $known }
stored-no-account = { $platform } nie ma żadnego konta; dodaj je do konfiguracji albo podaj inny czat
