-- How many live cards are linked to a user above $1 and up to $2 who is none of $3.
select count(*)
from {{.Clients}} c
where {{.Card "c.investor_user_id"}} > $1::uuid and {{.Card "c.investor_user_id"}} <= $2::uuid and {{.Live "c"}}
  and {{.Card "c.investor_user_id"}} not in (select unnest($3::uuid[]))
