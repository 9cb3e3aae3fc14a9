-- The channel that is sent a link when the guard answers a message. Nothing is kept of the message or its author.
ALTER TABLE servers ADD COLUMN alert_channel TEXT;
