-- Which parts of each text are taskbell's own sentences, with their keys and arguments, as JSON. NULL is plain text.
ALTER TABLE task_runs ADD COLUMN label_phrases TEXT;
ALTER TABLE task_runs ADD COLUMN error_phrases TEXT;
ALTER TABLE task_runs ADD COLUMN cause_phrases TEXT;
ALTER TABLE task_runs ADD COLUMN progress_summary_phrases TEXT;
ALTER TABLE task_runs ADD COLUMN terminal_summary_phrases TEXT;
ALTER TABLE task_runs ADD COLUMN log_tail_phrases TEXT;
ALTER TABLE questions ADD COLUMN text_phrases TEXT;
