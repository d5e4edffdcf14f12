-- An agent's edit of card $1: a comment $2, a new number $3 unless that is empty, and deletion if $4.
with noted as (
    update chaos.ledger set comment = $2, phone = coalesce(nullif($3, ''), phone), deleted = deleted or $4 where id = $1
)
update crm.clients
set comment = $2, phone_number = coalesce(nullif($3, ''), phone_number), deleted_at = case when $4 then now() else deleted_at end
where id = $1
