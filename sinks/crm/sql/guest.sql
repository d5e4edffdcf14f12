-- More settings, for a transaction that takes locks. The statements step round locked cards. For any other lock, such as
-- a search document's or a trigger's, it lets go of all that it holds long before PostgreSQL would look for a deadlock.
set_config('lock_timeout', '50ms', true),
-- Only the server's own timeout says that a write is slow, and not that the network is.
case current_setting('statement_timeout') when '0' then set_config('statement_timeout', '20s', true) end
