-- A database of the notes module in format 1. Every later release must open it, so never edit it.
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL);
INSERT INTO notes VALUES (1, 'Buy milk');
INSERT INTO notes VALUES (2, '');
INSERT INTO notes VALUES (4, 'it''s "两行"' || char(10) || '😀');
INSERT INTO notes VALUES (5000000000, 'an id above 32 bits');
-- The note after that has been deleted.
UPDATE sqlite_sequence SET seq = 5000000001 WHERE name = 'notes';
