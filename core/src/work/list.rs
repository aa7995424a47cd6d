//! Listing tasks, a page at a time.

use super::TaskService;
use crate::base::Result;
use crate::task::{self, Cursor, Filter, Page, Task};

impl TaskService<'_> {
    /// One page of tasks. A row that cannot be read is left out; the audit names it.
    pub async fn list(self, filter: Filter) -> Result<Page> {
        let (tasks, next_cursor) = self.page_as(filter, Ok).await?;
        Ok(Page { tasks, next_cursor })
    }

    /// The start of a list that may be long, with what `turn` makes of each task as soon as it is read. If the limit
    /// allows, that is two pages, which are read side by side.
    pub async fn list_as<T: Send + 'static>(
        self,
        filter: Filter,
        turn: fn(Task) -> Result<T>,
    ) -> Result<(Vec<T>, Option<Cursor>)> {
        if filter.limit < Some(2 * task::sql::MAX_PAGE) {
            return self.page_as(filter, turn).await;
        }
        let mut second = filter.clone();
        let second = self.0.store().read(move |db| {
            second.cursor = task::sql::end_of_full_page(db, &second)?;
            Ok(Some(second).filter(|it| it.cursor.is_some()))
        });
        let Some(second) = second.await? else {
            return self.page_as(filter, turn).await;
        };
        let guess = second.cursor;
        let ((mut rows, mut next), (more, after)) =
            tokio::try_join!(self.page_as(filter, turn), self.page_as(second, turn))?;
        // Long texts end a page early, and a task may have come or gone meanwhile.
        if next == guess {
            rows.extend(more);
            next = after;
        }
        Ok((rows, next))
    }

    async fn page_as<T: Send + 'static>(
        self,
        filter: Filter,
        turn: fn(Task) -> Result<T>,
    ) -> Result<(Vec<T>, Option<Cursor>)> {
        let read = self.0.store().read(move |db| {
            let mut rows = Vec::new();
            let take = &mut |task| turn(task).map(|row| rows.push(row));
            let next = match filter.limit > Some(task::sql::MAX_PAGE) {
                true => db.in_one_pass(|| task::sql::page(db, &filter, take)),
                false => task::sql::page(db, &filter, take),
            }?;
            Ok((rows, next))
        });
        read.await
    }
}
