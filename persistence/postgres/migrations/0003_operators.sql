-- Oldest release: v0.1.0

ALTER TABLE ehs_groups ADD COLUMN edited_version bigint NOT NULL DEFAULT 0;

ALTER TABLE ehs_errors ADD COLUMN dead_letter text;
CREATE INDEX ehs_errors_dead_letter ON ehs_errors (dead_letter) WHERE dead_letter IS NOT NULL;
ALTER TABLE ehs_errors ADD COLUMN order_place text;
ALTER TABLE ehs_errors ADD COLUMN first_record_time bigint;
ALTER TABLE ehs_errors ADD COLUMN first_failed_at bigint;
ALTER TABLE ehs_errors ADD COLUMN drop_headers bytea;
ALTER TABLE ehs_errors ADD COLUMN overtaken_by bigint NOT NULL DEFAULT 0;

ALTER TABLE ehs_operations ADD COLUMN resumed_by text NOT NULL DEFAULT '';
ALTER TABLE ehs_operations ADD COLUMN include_overtaken boolean NOT NULL DEFAULT false;
ALTER TABLE ehs_operations ADD COLUMN retry boolean NOT NULL DEFAULT false;
ALTER TABLE ehs_operations ADD COLUMN retries integer NOT NULL DEFAULT 0;
ALTER TABLE ehs_operations ADD COLUMN by_service bytea;
ALTER TABLE ehs_operations ADD COLUMN approved_by text NOT NULL DEFAULT '';
ALTER TABLE ehs_operations ADD COLUMN authors bytea;
ALTER TABLE ehs_operations ADD COLUMN repair bytea;
ALTER TABLE ehs_operations ADD COLUMN samples bytea;
ALTER TABLE ehs_operations ADD COLUMN trial_changed integer NOT NULL DEFAULT 0;
ALTER TABLE ehs_operations ADD COLUMN trial_same integer NOT NULL DEFAULT 0;
ALTER TABLE ehs_operations ADD COLUMN trial_unfit integer NOT NULL DEFAULT 0;

-- The audit trail is listed without the errors of operations, or for one operation.
CREATE INDEX ehs_audit_folded ON ehs_audit (id) WHERE error_id IS NULL OR operation_id IS NULL;
CREATE INDEX ehs_audit_operation ON ehs_audit (operation_id, id) WHERE operation_id IS NOT NULL;

ALTER TABLE ehs_groups ADD COLUMN merged_into uuid;
ALTER TABLE ehs_groups ADD COLUMN pinned boolean NOT NULL DEFAULT false;
CREATE INDEX ehs_groups_merged ON ehs_groups (merged_into) WHERE merged_into IS NOT NULL;
CREATE INDEX ehs_groups_family ON ehs_groups (service, code);
ALTER TABLE ehs_errors ADD COLUMN merged_from uuid;
CREATE INDEX ehs_errors_merged ON ehs_errors (merged_from, id) WHERE merged_from IS NOT NULL;

ALTER TABLE ehs_errors ADD COLUMN rule_id uuid;
CREATE INDEX ehs_errors_rule ON ehs_errors (rule_id, created_at) WHERE rule_id IS NOT NULL;

-- Most resends end as consumed, and nothing looks those up by their position.
DROP INDEX ehs_errors_outcome;
CREATE INDEX ehs_errors_outcome ON ehs_errors (outcome, resend_group, resend_topic, resend_partition, resend_offset) WHERE outcome <> 'consumed';

CREATE INDEX ehs_groups_created ON ehs_groups (created_at);
CREATE INDEX ehs_groups_closed ON ehs_groups (closed_at) WHERE closed_at IS NOT NULL;
CREATE INDEX ehs_groups_waiting ON ehs_groups (service) WHERE code = 'EHS_WAITING';
CREATE INDEX ehs_rates_group ON ehs_rates (group_id, grain, failed_at);

-- The running counts once more, without the problem, so that the overview costs the same however many there are.
CREATE TABLE ehs_service_totals (LIKE ehs_totals);
ALTER TABLE ehs_service_totals DROP COLUMN group_id, REPLICA IDENTITY FULL;
CREATE TABLE ehs_service_rates (LIKE ehs_rates);
ALTER TABLE ehs_service_rates DROP COLUMN group_id, REPLICA IDENTITY FULL;
CREATE INDEX ehs_service_rates_time ON ehs_service_rates (grain, failed_at);

CREATE VIEW ehs_current_service_totals AS
SELECT * FROM ehs_service_totals UNION ALL
SELECT n, operation_id, resent_at, setbacks, erased, state, outcome, service, cluster, topic, resend_topic, resend_group FROM ehs_changes;

CREATE VIEW ehs_current_service_rates AS
SELECT * FROM ehs_service_rates UNION ALL SELECT n, grain, failed_at, service FROM ehs_rate_changes;

-- One statement, so that every part of it sees the same changes.
CREATE OR REPLACE FUNCTION ehs_fold() RETURNS void LANGUAGE sql SET enable_sort = off SET jit = off AS $$
    WITH changes AS (
        DELETE FROM ehs_changes RETURNING *
    ), total_changes AS (
        SELECT sum(n) AS n, group_id, operation_id, resent_at, setbacks, erased, state, outcome, service, cluster, topic, resend_topic, resend_group
        FROM changes GROUP BY 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13 HAVING sum(n) <> 0
    ), rate_changes AS (
        SELECT sum(n) AS n, grain, failed_at / grain * grain AS failed_at, group_id, service
        FROM (SELECT sum(n) AS n, failed_at, group_id, service FROM changes WHERE failed_at >= 0 GROUP BY 2, 3, 4) AS finest,
            (VALUES (CAST(75000000 AS bigint)), (1800000000)) AS grains (grain)
        GROUP BY 2, 3, 4, 5 HAVING sum(n) <> 0
    ), rates AS (
        DELETE FROM ehs_rates
        WHERE (grain, failed_at) IN (SELECT grain, failed_at FROM rate_changes) AND (group_id IS NULL OR group_id IN (SELECT group_id FROM rate_changes))
        RETURNING *
    ), new_rates AS (
        INSERT INTO ehs_rates
        SELECT sum(n), grain, failed_at, group_id, service FROM (TABLE rates UNION ALL TABLE rate_changes) AS all_rates
        GROUP BY 2, 3, 4, 5 HAVING sum(n) <> 0
    ), service_rates AS (
        DELETE FROM ehs_service_rates WHERE (grain, failed_at) IN (SELECT grain, failed_at FROM rate_changes) RETURNING *
    ), new_service_rates AS (
        INSERT INTO ehs_service_rates
        SELECT sum(n), grain, failed_at, service
        FROM (TABLE service_rates UNION ALL SELECT n, grain, failed_at, service FROM rate_changes) AS all_rates
        GROUP BY 2, 3, 4 HAVING sum(n) <> 0
    ), service_totals AS (
        DELETE FROM ehs_service_totals WHERE service IN (SELECT service FROM total_changes) RETURNING *
    ), new_service_totals AS (
        INSERT INTO ehs_service_totals
        SELECT sum(n), operation_id, resent_at, setbacks, erased, state, outcome, service, cluster, topic, resend_topic, resend_group
        FROM (
            TABLE service_totals UNION ALL
            SELECT n, operation_id, resent_at, setbacks, erased, state, outcome, service, cluster, topic, resend_topic, resend_group
            FROM total_changes
        ) AS all_totals
        GROUP BY 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 HAVING sum(n) <> 0
    ), totals AS (
        DELETE FROM ehs_totals WHERE group_id IS NULL OR group_id = ANY (ARRAY(SELECT DISTINCT group_id FROM total_changes)) RETURNING *
    )
    INSERT INTO ehs_totals
    SELECT sum(n), group_id, operation_id, resent_at, setbacks, erased, state, outcome, service, cluster, topic, resend_topic, resend_group
    FROM (TABLE totals UNION ALL TABLE total_changes) AS all_totals
    GROUP BY 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13 HAVING sum(n) <> 0
$$;

CREATE OR REPLACE FUNCTION ehs_recount() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    LOCK ehs_errors IN SHARE ROW EXCLUSIVE MODE;
    DELETE FROM ehs_changes;
    DELETE FROM ehs_totals;
    DELETE FROM ehs_rates;
    DELETE FROM ehs_service_totals;
    DELETE FROM ehs_service_rates;
    EXECUTE ehs_noting('SELECT 1 AS n, * FROM ehs_errors');
    PERFORM ehs_fold();
END
$$;

-- Its statements are written out, so that they are planned once for each connection. Hashing spares them comparing texts.
DO $do$ BEGIN EXECUTE format($function$
    CREATE OR REPLACE FUNCTION ehs_note_changes() RETURNS trigger LANGUAGE plpgsql SET search_path = '' SET enable_sort = off AS $$
    DECLARE
        noted bigint;
    BEGIN
        PERFORM set_config('search_path', quote_ident(TG_TABLE_SCHEMA), true);
        CASE TG_OP
            WHEN 'INSERT' THEN %s;
            WHEN 'UPDATE' THEN %s;
            WHEN 'DELETE' THEN %s;
            ELSE PERFORM ehs_recount();
        END CASE;
        GET DIAGNOSTICS noted = ROW_COUNT;
        -- Folding changes no count, so chance may pick the statement that pays for it: one in 50, or one for 5,000 changes.
        IF random() < greatest(0.02, noted / 5000.0) THEN
            IF pg_try_advisory_xact_lock(hashtext('ehs fold ' || TG_TABLE_SCHEMA)) THEN
                PERFORM ehs_fold();
            END IF;
        END IF;
        RETURN NULL;
    END
    $$
$function$,
    ehs_noting('SELECT 1 AS n, * FROM came'),
    ehs_noting('SELECT 1 AS n, * FROM came UNION ALL SELECT -1, * FROM went'),
    ehs_noting('SELECT -1 AS n, * FROM went'));
END $do$;

INSERT INTO ehs_service_totals
SELECT sum(n), operation_id, resent_at, setbacks, erased, state, outcome, service, cluster, topic, resend_topic, resend_group
FROM ehs_totals GROUP BY 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12;

INSERT INTO ehs_service_rates SELECT sum(n), grain, failed_at, service FROM ehs_rates GROUP BY 2, 3, 4;
