"""A WSGI application on SQLAlchemy's ORM and default pool. POST /N books and settles batch N.

The environment names the LIBRARY, and the DATABASE that has the virtual table `orders`.
"""

import json
import os
from datetime import datetime, timedelta
from decimal import Decimal

from sqlalchemy import (
    Column,
    DateTime,
    Table,
    create_engine,
    delete,
    event,
    select,
    update,
)
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import DeclarativeBase, Session

OPENING = datetime(2026, 3, 4, 10)
engine = create_engine(f"sqlite:///{os.environ['DATABASE']}", connect_args={"timeout": 60})


@event.listens_for(engine, "connect")
def load_lance(db, _):
    db.enable_load_extension(True)
    db.load_extension(os.environ["LIBRARY"])
    db.enable_load_extension(False)


class Base(DeclarativeBase):
    pass


class Order(Base):
    __table__ = Table("orders", Base.metadata, Column("placed", DateTime), autoload_with=engine)


def settle(batch):
    first, placed = 3 * batch + 1, OPENING + timedelta(minutes=batch)
    with Session(engine) as session:
        for place, price in enumerate(["4.50", "9.75", "100.25"]):
            when = placed + timedelta(seconds=place)
            session.add(Order(id=first + place, batch=batch, placed=when, price=Decimal(price)))
        own = Order.batch == batch
        session.execute(update(Order).where(own, Order.price > Decimal("9.5")).values(state="paid"))
        session.execute(delete(Order).where(own, Order.price < 5))
        session.execute(update(Order).where(Order.id == 0).values(price=Order.price + 1))
        session.commit()
    with Session(engine) as session:
        session.add(Order(id=first + 1))
        try:
            session.commit()
            return {"duplicate": "taken"}
        except IntegrityError:
            session.rollback()
        late = session.scalars(select(Order).where(own, Order.placed > placed + timedelta(0, 1)))
        return {"late": [[order.id, float(order.price), order.placed.second] for order in late]}


def application(environ, start_response):
    answer = {"worker": os.getpid(), **settle(int(environ["PATH_INFO"][1:]))}
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps(answer).encode()]
