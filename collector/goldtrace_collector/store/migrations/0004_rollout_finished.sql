ALTER TABLE traces ADD COLUMN IF NOT EXISTS rollout_finished Bool
