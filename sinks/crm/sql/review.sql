-- Brings the conflicts of the cards $1 up to date: drops those that are no longer
-- open and notes who holds each number now. Returns the open ones with their holders.
with reviewed as materialized (
    select k.client_id, k.version, k.xmin as seen, k.holder_client_id as noted, {{template "holder" .}} as holder,
           (select true from {{.Clients}} c where {{template "open" .}}) is not null as is_open
    from unnest($1::uuid[]) as card (id)
    join usersync.phone_conflicts k on k.client_id = card.id
),
dropped as (
    delete from usersync.phone_conflicts k
    using reviewed r
    where not r.is_open and k.client_id = r.client_id and k.xmin = r.seen
),
noted as (
    update usersync.phone_conflicts k
    set holder_client_id = r.holder
    from reviewed r
    where r.is_open and r.holder <> coalesce(r.noted, r.client_id) and k.client_id = r.client_id and k.xmin = r.seen
)
select client_id, holder from reviewed where is_open
