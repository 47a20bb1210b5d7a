-- Oldest release: v0.1.0

ALTER TABLE ehs_groups ADD COLUMN edited_version integer NOT NULL DEFAULT 0;

ALTER TABLE ehs_errors ADD COLUMN dead_letter text;
CREATE INDEX ehs_errors_dead_letter ON ehs_errors (dead_letter) WHERE dead_letter IS NOT NULL;
ALTER TABLE ehs_errors ADD COLUMN order_place text;
ALTER TABLE ehs_errors ADD COLUMN first_record_time integer;
ALTER TABLE ehs_errors ADD COLUMN first_failed_at integer;
ALTER TABLE ehs_errors ADD COLUMN drop_headers blob;
ALTER TABLE ehs_errors ADD COLUMN overtaken_by integer NOT NULL DEFAULT 0;

ALTER TABLE ehs_operations ADD COLUMN resumed_by text NOT NULL DEFAULT '';
ALTER TABLE ehs_operations ADD COLUMN include_overtaken boolean NOT NULL DEFAULT false;
ALTER TABLE ehs_operations ADD COLUMN retry boolean NOT NULL DEFAULT false;
ALTER TABLE ehs_operations ADD COLUMN retries integer NOT NULL DEFAULT 0;
ALTER TABLE ehs_operations ADD COLUMN by_service blob;
ALTER TABLE ehs_operations ADD COLUMN approved_by text NOT NULL DEFAULT '';
ALTER TABLE ehs_operations ADD COLUMN authors blob;
ALTER TABLE ehs_operations ADD COLUMN repair blob;
ALTER TABLE ehs_operations ADD COLUMN samples blob;
ALTER TABLE ehs_operations ADD COLUMN trial_changed integer NOT NULL DEFAULT 0;
ALTER TABLE ehs_operations ADD COLUMN trial_same integer NOT NULL DEFAULT 0;
ALTER TABLE ehs_operations ADD COLUMN trial_unfit integer NOT NULL DEFAULT 0;

-- The audit trail is listed without the errors of operations, or for one operation.
CREATE INDEX ehs_audit_folded ON ehs_audit (id) WHERE error_id IS NULL OR operation_id IS NULL;
CREATE INDEX ehs_audit_operation ON ehs_audit (operation_id, id) WHERE operation_id IS NOT NULL;

ALTER TABLE ehs_groups ADD COLUMN merged_into text;
ALTER TABLE ehs_groups ADD COLUMN pinned boolean NOT NULL DEFAULT false;
CREATE INDEX ehs_groups_merged ON ehs_groups (merged_into) WHERE merged_into IS NOT NULL;
CREATE INDEX ehs_groups_family ON ehs_groups (service, code);
ALTER TABLE ehs_errors ADD COLUMN merged_from text;
CREATE INDEX ehs_errors_merged ON ehs_errors (merged_from, id) WHERE merged_from IS NOT NULL;

ALTER TABLE ehs_errors ADD COLUMN rule_id text;
CREATE INDEX ehs_errors_rule ON ehs_errors (rule_id, created_at) WHERE rule_id IS NOT NULL;

CREATE INDEX ehs_groups_created ON ehs_groups (created_at);
