from memoryadmin_sdk.adapter import RecordAdapter, Wanted
from memoryadmin_sdk.adapters.mem0.scopes import address_of, by_ids, ids_of, user_of
from memoryadmin_sdk.ownership import Owner, Ownership


class Scoped(RecordAdapter):
    """A store whose addresses are Mem0's ids.

    A memory that the ledger knows only from a trace has no address, and is found by its id alone.
    """

    def __init__(self, name: str, ownership: Ownership) -> None:
        super().__init__(name, by_ids(ownership))

    def locator(self, address: str) -> dict[str, str]:
        return ids_of(address)

    def address_of(self, owner: Owner) -> str:
        address = address_of({"user_id": owner.subject})
        if self.owner_of(address) != owner:
            raise LookupError("Only a person whose id is their `user_id` has a known address.")
        return address

    def ids_of_person(self, person: Wanted) -> dict[str, str]:
        """What all their memories have. Nothing, if the application says whose each is."""
        return {"user_id": person.subject} if self.ownership.subject is user_of else {}
