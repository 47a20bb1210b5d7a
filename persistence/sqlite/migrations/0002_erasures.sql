-- Oldest release: v0.1.0

-- These tell a resend from a record at the same position of a topic that was recreated.
ALTER TABLE ehs_errors ADD COLUMN resend_topic_id text;
ALTER TABLE ehs_errors ADD COLUMN resend_record_time integer;

-- Erasing finds the other errors of a record by this.
CREATE INDEX ehs_errors_offset ON ehs_errors (first_offset);

ALTER TABLE ehs_operations ADD COLUMN copies_left integer NOT NULL DEFAULT 0;

-- The digests by which an erased error's message is recognised when it is reported again.
CREATE TABLE ehs_erasures (
    digest   text NOT NULL,
    error_id text NOT NULL,
    evidence blob,
    PRIMARY KEY (digest, error_id)
);

CREATE INDEX ehs_erasures_error ON ehs_erasures (error_id);
