-- Every statement here is a loop of index lookups over a short list. Left to
-- itself, the planner scans a whole table once the list has a few thousand
-- entries, or while the table is still small. A bitmap costs more to set up than
-- a user's few cards cost to read. The settings end with the transaction.
select set_config('plan_cache_mode', 'force_generic_plan', true),
       set_config('enable_seqscan', 'off', true),
       set_config('enable_bitmapscan', 'off', true),
       set_config('enable_hashjoin', 'off', true),
       set_config('enable_mergejoin', 'off', true),
       set_config('jit', 'off', true),
       -- A replica that freezes between two statements must not keep its cards locked.
       set_config('idle_in_transaction_session_timeout', '10s', true)
