-- The partitions of table $1, and whether each is partitioned again and has its part of index $2.
select n.nspname, p.relname, p.oid::bigint, p.relkind = 'p',
       exists (select from pg_inherits part join pg_index i on i.indexrelid = part.inhrelid
               where part.inhparent = $2::text::regclass and i.indrelid = p.oid and i.indisvalid)
from pg_inherits
join pg_class p on p.oid = inhrelid
join pg_namespace n on n.oid = p.relnamespace
where inhparent = $1::text::regclass
