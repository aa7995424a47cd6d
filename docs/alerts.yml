# Alert rules for Prometheus. They expect the scrape job to be named taskbell.
groups:
  - name: taskbell
    rules:
      - alert: TaskbellDown
        expr: up{job="taskbell"} == 0 or taskbell_sender_up == 0
        for: 5m
        annotations:
          summary: The daemon is down or stalled, so nobody hears of late jobs. Run `taskbell doctor`.
      - alert: TaskbellResultUndelivered
        expr: taskbell_outbox_oldest_seconds > 900
        annotations:
          summary: A result has waited for {{ $value | humanizeDuration }}. `taskbell tasks audit` says why.
      - alert: TaskbellAccountDown
        expr: taskbell_account_up == 0
        for: 10m
        annotations:
          summary: The account {{ $labels.platform }}.{{ $labels.account }} is not connected. `taskbell status` says why.
      - alert: TaskbellJobLate
        expr: taskbell_job_late == 1
        annotations:
          summary: The job {{ $labels.name }} has missed a run.
      - alert: TaskbellJobFailing
        expr: taskbell_job_failures >= 3 unless taskbell_job_paused == 1
        annotations:
          summary: The job {{ $labels.name }} has failed {{ $value }} times in a row.
      - alert: BackupTooOld
        expr: time() - taskbell_job_last_success_timestamp_seconds{name="backup"} > 2 * 86400
        annotations:
          summary: The last good backup was {{ $value | humanizeDuration }} ago.
