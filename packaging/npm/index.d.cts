/** The absolute path of the library. */
export declare function getLoadablePath(): string;

/** Loads the extension into a database of better-sqlite3, or of a driver like it. */
export declare function load(db: { loadExtension(path: string): unknown }): void;
