-- An agent's edit of card $1: a comment $2, a new number $3 and a new user $4 unless those are empty, deletion if $5, and its end if $6.
with noted as (
    update chaos.ledger
    set comment = $2, phone = coalesce(nullif($3, ''), phone), user_id = coalesce(nullif($4, '')::uuid, user_id), deleted = deleted and not $6 or $5
    where id = $1
)
update crm.clients
set comment = $2, phone_number = coalesce(nullif($3, ''), phone_number), investor_user_id = coalesce(nullif($4, '')::uuid, investor_user_id),
    deleted_at = case when $5 then now() when not $6 then deleted_at end
where id = $1
