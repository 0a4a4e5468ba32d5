-- The latest row of the incident in `new`, of those first seen after `new.since`.
SELECT old.id FROM new, LATERAL (
    SELECT id FROM sqlguard.alerts
    WHERE coalesce(fingerprint, '') = coalesce(new.fingerprint, '')
        AND application_name = new.application_name AND first_seen > new.since
        AND (action, cause, login_role, effective_role, origin)
            = (new.action, new.cause, new.login_role, new.effective_role, new.origin)
        AND (client_addr, function) IS NOT DISTINCT FROM (new.client_addr, new.function)
        AND :same_place
    ORDER BY first_seen DESC LIMIT 1
    -- An auditor's open transaction must not hold up the queue.
    FOR NO KEY UPDATE SKIP LOCKED) old
