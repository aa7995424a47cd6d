const MOST = 5000;

/** A map that forgets its oldest entries, for what is worth remembering only for a while. */
export class Recent<V> extends Map<string, V> {
  override set(key: string, value: V): this {
    this.delete(key);
    if (this.size >= MOST) this.delete(this.keys().next().value ?? "");
    return super.set(key, value);
  }
}
