-- Removes up to $2 inbox marks older than $1 seconds, leaving alone those that another replica is removing.
with removed as (
    delete from usersync.inbox
    where ctid = any (array (
        select ctid from usersync.inbox where processed_at < now() - make_interval(secs => $1) limit $2 for update skip locked
    ))
    returning true
)
select count(*) from removed
