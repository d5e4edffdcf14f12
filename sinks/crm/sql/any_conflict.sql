-- A row if any conflict is open. The order keeps it to the index, however many dead rows the table has.
select true from usersync.phone_conflicts order by client_id limit 1
