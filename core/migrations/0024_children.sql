-- `Children` in task/mod.rs decides how a child counts. The counts that are stored stay as they are.
DROP TRIGGER count_earlier_children;
DROP TRIGGER count_new_child;
DROP TRIGGER count_changed_child;
